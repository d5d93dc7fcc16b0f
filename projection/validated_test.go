package projection_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/pushsieve/pushsieve/filter"
	"github.com/pushsieve/pushsieve/projection"
)

func TestRuleDoesNotRescanWhatProjectionValidated(t *testing.T) {
	rule, err := filter.ParseSQL("data.order.total = 249.5", filter.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, in := range buildAllShapes(buildOrder(1000)) {
		m := readOne(t, in.header, in.body, "")
		m.Data[bytes.Index(m.Data, []byte("12.5"))] = '?' // only a scan of the items can detect it
		isValidated := slices.Contains([]string{"push-event", "structured", "batch", "bare-json"}, in.shape)
		if matched, err := rule.Match(m); matched != isValidated || (err == nil) != isValidated {
			t.Errorf("%s: got %t (%v), expected %t", in.shape, matched, err, isValidated)
		}
	}
}

func TestInvalidJSONInLargeDataIsAnErrorInEveryShape(t *testing.T) {
	rule, err := filter.ParseSQL("data.order.total = 249.5", filter.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, in := range buildAllShapes(strings.Replace(buildOrder(1000), "{}]", "NaN]", 1)) {
		messages, err := new(projection.Reader).Read(in.header, []byte(in.body), "")
		if err == nil {
			_, err = rule.Match(&messages[0])
		}
		if err == nil || !strings.Contains(err.Error(), "JSON") {
			t.Errorf("%s: got %v, expected an error about JSON", in.shape, err)
		}
	}
}
