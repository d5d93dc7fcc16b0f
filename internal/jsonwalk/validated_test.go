package jsonwalk

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

func recordValidated(src []byte) *Validated {
	var c Cursor
	c.Reset(src)
	c.RecordRaw()
	return c.TakeValidated()
}

func checkSkipping(src []byte, validated *Validated) error {
	var c Cursor
	c.Reset(src)
	c.SkipValidated(validated)
	c.Members(nil)
	return c.End()
}

func TestOnlyTheLargestRecordedContainersAreSkipped(t *testing.T) {
	member := func(digit string, count int) string { return `"k":[` + strings.Repeat(digit+",", count) + "0]," }
	for name, c := range map[string]struct {
		corruptedDigit byte
		isCopied       bool
		isSkipped      bool
	}{
		"the largest, after many others": {corruptedDigit: '3', isSkipped: true},
		"a short one":                    {corruptedDigit: '1'},
		"a copy in another buffer":       {corruptedDigit: '3', isCopied: true},
	} {
		src := []byte("{" + member("1", 5) + strings.Repeat(member("2", 200), 20) + member("3", 300) + `"z":0}`)
		validated := recordValidated(src)
		if c.isCopied {
			src = bytes.Clone(src)
		}
		src[bytes.IndexByte(src, c.corruptedDigit)] = '?' // only a scan can detect it
		if err := checkSkipping(src, validated); (err == nil) != c.isSkipped {
			t.Errorf("%s: got %v, expected to be skipped: %t", name, err, c.isSkipped)
		}
	}
}

func FuzzSkippingValidatedGivesTheSameError(f *testing.F) {
	for _, seed := range []string{`{"a":{"b":[_1],"c":{_}},"d":[_]}`, `{"a":[_1],"b":[_1,]}`, `{"a":{"b":[_]`, `[_{"a":[_]}]`} {
		f.Add(seed, uint16(300))
	}
	f.Fuzz(func(t *testing.T, text string, prefixLength uint16) {
		src := []byte(strings.ReplaceAll(text, "_", strings.Repeat(" ", minValidatedBytes)))
		validated := recordValidated(src)
		for _, part := range [][]byte{src, src[:min(int(prefixLength), len(src))]} {
			if actual, expected := checkSkipping(part, validated), Check(part); fmt.Sprint(actual) != fmt.Sprint(expected) {
				t.Fatalf("got %v, expected %v", actual, expected)
			}
		}
	})
}
