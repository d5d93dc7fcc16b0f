package fieldset

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/pushsieve/pushsieve/internal/jsonwalk"
	"github.com/pushsieve/pushsieve/message"
)

func TestRemoveKeepsEveryOtherByte(t *testing.T) {
	names := &message.FieldNames{Fields: map[string]message.FieldName{"homeAddress": {Alias: "home_address"}}}
	for _, c := range []struct{ paths, document, expected string }{
		{"data.a", `{"a":1,"n":1.0e3,"s":"\u00e9"}`, `{"n":1.0e3,"s":"\u00e9"}`},
		{"data.a", "\uFEFF{ \"b\": 1 ,\n \"a\": {} }", `{ "b": 1 }`},
		{"data.a", `{"a":1,"\u0061":2,"b,":3,"a":4,"A":5}`, `{"b,":3,"A":5}`},
		{"data.a.b", `{"a":{"b":1},"a":{"c":2,"b":3},"b":4}`, `{"a":{},"a":{"c":2},"b":4}`},
		{"data.a[*].b data.a[0].c", `{"a":[{"b":1,"c":2},7,{"b":1,"c":2}]}`, `{"a":[{},7,{"c":2}]}`},
		{"data[0] data[2]", `[1,2,3,4]`, `[2,4]`},
		{`data.*.b data.[x.y] data."q""r"`, `{"k":{"b":1},"x.y":2,"q\"r":3,"":4}`, `{"k":{},"":4}`},
		{"data.home_address", `{"homeAddress":1}`, `{}`},
		{"data.a.b", `"a"`, `"a"`},
	} {
		set := new(Set)
		for path := range strings.FieldsSeq(c.paths) {
			if err := set.Add(path); err != nil {
				t.Fatal(path, err)
			}
		}
		if actual, err := Remove([]byte(c.document), names, set); string(actual) != c.expected {
			t.Errorf("%s from %s: got %s (%v), expected %s", c.paths, c.document, actual, err, c.expected)
		}
	}
}

// FuzzRemove compares Remove with deleting a key from what encoding/json decodes.
func FuzzRemove(f *testing.F) {
	for _, document := range []string{`{"a":1}`, ` { "a" : [ ] , "b" : { "a" : 2 } , "a" : 3 } `, `{"a":`, `[{"a":1}]`, `{}`} {
		f.Add("data.b[*].c", document)
	}
	f.Fuzz(func(t *testing.T, path, document string) {
		if arbitrary := new(Set); arbitrary.Add(path) == nil {
			if result, err := Remove([]byte(document), nil, arbitrary); err == nil && jsonwalk.Check(result) != nil {
				t.Fatalf("the result is not JSON: %s", result)
			}
		}
		var expected, actual map[string]json.RawMessage
		result, err := Remove([]byte(document), nil, NewMembers("a"))
		if err != nil || json.Unmarshal([]byte(document), &expected) != nil {
			return
		}
		delete(expected, "a")
		if err := json.Unmarshal(result, &actual); err != nil || !reflect.DeepEqual(actual, expected) {
			t.Fatalf("got %s (%v)", result, err)
		}
	})
}

func TestRemoveFailsOnInvalidJSONAnywhere(t *testing.T) {
	set := new(Set)
	for _, path := range []string{"data.a[*].b", "data.c"} {
		if err := set.Add(path); err != nil {
			t.Fatal(err)
		}
	}
	const document = `{"c":[1],"a":[{"b":{"x":1},"d":[2]},{"b":3}],"e":{"f":4}}`
	for offset := range len(document) {
		for _, invalid := range []string{document[:offset], document[:offset] + "\x00" + document[offset:], document + document[offset:]} {
			if result, err := Remove([]byte(invalid), nil, set); err == nil || result != nil {
				t.Errorf("%q: got %q, expected only an error", invalid, result)
			}
		}
	}
}

func BenchmarkRemove(b *testing.B) {
	set := new(Set)
	if err := set.Add("data.items[*].price"); err != nil {
		b.Fatal(err)
	}
	const item = `{"sku":"valve-1207","name":"Brass shut-off fitting, 12 mm","quantity":3,"price":12.5},`
	document := []byte(`{"items":[` + strings.Repeat(item, 100_000/len(item)) + `{}]}`)
	b.SetBytes(int64(len(document)))
	for b.Loop() {
		if result, err := Remove(document, nil, set); err != nil || len(result) >= len(document) {
			b.Fatal(len(result), err)
		}
	}
}
