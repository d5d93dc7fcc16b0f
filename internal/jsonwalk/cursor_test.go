package jsonwalk

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
)

// rewrite re-encodes the values that the cursor yields, for comparison with encoding/json.
func rewrite(c *Cursor, out []byte) []byte {
	quote := func(text []byte) []byte {
		quoted, _ := json.Marshal(string(text))
		return quoted
	}
	switch c.Kind() {
	case Object:
		out = append(out, '{')
		for key := range c.Members {
			out = append(rewrite(c, append(append(out, quote(key)...), ':')), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	case Array:
		out = append(out, '[')
		for range c.Elements {
			out = append(rewrite(c, out), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	case String:
		return append(out, quote(c.Text())...)
	default:
		return append(out, c.Raw()...)
	}
}

func readTokens(src []byte) (tokens []json.Token) {
	decoder := json.NewDecoder(bytes.NewReader(src))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			return tokens
		}
		tokens = append(tokens, token)
	}
}

func FuzzAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		``, `1`, `{}`, `[]`, ` {"a":[1,2.5e3,{"b":null}],"c":"\u00e9\ud83d\ude00\n","é":true} `,
		`{"a":1,}`, `[1,]`, `[1 2]`, `{"a" 1}`, `{"a":}`, `{1:2}`, `[}`, `{"a":1}}`, `1 2`, `[01]`, `"\ud800"`, "\"\xff\"", `[,]`, `{"a":1:2}`,
		`[1.,2]`, `[1.`, `[-`, `[1e+`, `[tru`, `[trux`, `{"a`, `{"a":"\u00`, `{"a"`, "[1]\x00",
		`"\/\b\f\r\t\uABcd"`, `"\u00g0"`, `"\`, `[1e-2,1E+2,-01]`, `"` + strings.Repeat("x", 40) + `\"é"`, `"` + strings.Repeat("x", 40) + "\n\"",
		`[-0.0,0e1,-,1]`, `[-.5]`, `[00.5]`, `[1.5.5]`, `[1E]`, `nul`, `[falsey]`, `{"a":1,"a":{"b":"\ud800","b":2}}`, "[\"\x7f\",\"\t\"]",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		var c Cursor
		c.Reset(src)
		seen := rewrite(&c, nil)
		err := c.End()
		if skipped := Check(src); fmt.Sprint(skipped) != fmt.Sprint(err) {
			t.Fatalf("walking gave %v, skipping gave %v", err, skipped)
		}
		src = bytes.TrimPrefix(src, []byte("\uFEFF"))
		if valid := json.Valid(src); valid != (err == nil) && !errors.Is(err, ErrTooDeep) {
			t.Fatalf("got %v, but json.Valid is %v", err, valid)
		}
		if syntax, ok := errors.AsType[*SyntaxError](err); ok && !syntax.Truncated {
			if errors.Is(json.NewDecoder(bytes.NewReader(src)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF) {
				t.Fatalf("got %v, but more input could cure it", err)
			}
		}
		if err != nil {
			return
		}
		got, expected := readTokens(seen), readTokens(src)
		for i := range expected {
			if len(got) != len(expected) || got[i] != expected[i] {
				t.Fatalf("saw %s in %s", seen, src)
			}
		}
	})
}

func TestDepthLimit(t *testing.T) {
	nest := func(opening, closing string, depth int) string {
		return strings.Repeat(opening, depth) + "0" + strings.Repeat(closing, depth)
	}
	for _, level := range [][2]string{{`[`, `]`}, {`{"a":`, `}`}, {`["]]",`, `]`}, {`["[[\"[\\",`, `]`}} {
		for depth, expected := range map[int]error{MaxDepth: nil, MaxDepth + 1: ErrTooDeep, 20 * MaxDepth: ErrTooDeep} {
			src := []byte(nest(level[0], level[1], depth))
			// The limit is the same whether the cursor walks none, one or all of the levels.
			var one, all Cursor
			one.Reset(src)
			one.Members(nil)
			one.Elements(nil)
			all.Reset(src)
			rewrite(&all, nil)
			for _, err := range []error{Check(src), one.End(), all.End()} {
				if !errors.Is(err, expected) {
					t.Errorf("%s %d deep: got %v, expected %v", level[0], depth, err, expected)
				}
			}
		}
	}
	if err := Check([]byte("[" + strings.Repeat("[],", 5*MaxDepth) + "0]")); err != nil {
		t.Errorf("many brackets side by side: %v", err)
	}
}

func FuzzDepthAgreesWithJSONText(f *testing.F) {
	for _, seed := range []string{`[]`, `[{"a":[[1],{}]},"]]"]`, `["[[\\",["\"[","\\\"{{"]]`, `{"éÛû":[[],[[]]]}`} {
		for shift := range 8 {
			f.Add([]byte(strings.Repeat(" ", shift) + seed))
			f.Add([]byte(strings.Repeat(" ", shift) + strings.Repeat("["+seed+",true,false,null,-1.5E+3,", 20) + "0" + strings.Repeat("]", 20)))
		}
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		if !json.Valid(src) {
			return
		}
		depth, decoder := 0, jsontext.NewDecoder(bytes.NewReader(src), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		for _, err := decoder.ReadToken(); err == nil; _, err = decoder.ReadToken() {
			depth = max(depth, decoder.StackDepth())
		}
		for levels, expected := range map[int]error{MaxDepth: nil, MaxDepth + 1: ErrTooDeep} {
			if around := levels - depth; around >= 0 {
				nested := []byte(strings.Repeat("[", around) + string(src) + strings.Repeat("]", around))
				if err := Check(nested); !errors.Is(err, expected) {
					t.Fatalf("%s, nested to %d levels: got %v, expected %v", src, levels, err, expected)
				}
			}
		}
	})
}

func TestSyntaxErrorBeforeEndIsNotTruncation(t *testing.T) {
	for src, offset := range map[string]int{`[1.,2]`: 1, `{"a":[[tru],1]}`: 7, `[{"a":1,}]`: 8, `["a\x"]`: 1} {
		if err, _ := errors.AsType[*SyntaxError](Check([]byte(src))); err == nil || *err != (SyntaxError{Offset: offset}) {
			t.Errorf("%s: got %v, expected byte %d", src, err, offset)
		}
	}
}

func TestBreakStillValidatesRemainder(t *testing.T) {
	for src, valid := range map[string]bool{`{"a":[1],"b":2}`: true, `{"a":[1],"b":}`: false} {
		var c Cursor
		c.Reset([]byte(src))
		for range c.Members {
			if raw := string(c.Raw()); raw != "[1]" {
				t.Errorf("%s: first value is %s", src, raw)
			}
			break
		}
		if err := c.End(); (err == nil) != valid {
			t.Errorf("%s: got %v", src, err)
		}
	}
}

func TestDepthLimitIsExactInsideAnArrayElement(t *testing.T) {
	for depth, expected := range map[int]error{MaxDepth: nil, MaxDepth + 1: ErrTooDeep} {
		element := strings.Repeat(`{"]":`, depth-1) + "0" + strings.Repeat("}", depth-1)
		if err := Check([]byte(`[{},{},` + element + `,{}]`)); !errors.Is(err, expected) {
			t.Errorf("at depth %d: got %v, expected %v", depth, err, expected)
		}
	}
}
