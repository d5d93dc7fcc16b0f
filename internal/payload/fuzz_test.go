package payload_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/pushsieve/pushsieve/filter"
	"github.com/pushsieve/pushsieve/internal/jsonwalk"
	"github.com/pushsieve/pushsieve/internal/payload"
	"github.com/pushsieve/pushsieve/message"
)

// newOrder returns an order of about jsonBytes as JSON.
func newOrder(jsonBytes int) order {
	o := order{OrderID: 1<<53 + 1, Site: "north", Note: new("hi"), Total: 12.5, Status: "PAID", Items: []item{}, StockLevels: map[string]int64{}, Token: []byte{}}
	for i := range (jsonBytes - 100) / 42 {
		o.Items = append(o.Items, item{fmt.Sprintf("SKU-%012d", i*7919), int32(i % 100)})
	}
	return o
}

// checkDecoded requires valid JSON or a permanent error.
func checkDecoded(t *testing.T, m *message.Message) {
	view, err := m.View(t.Context())
	if decodeErr, ok := errors.AsType[*message.DecodeError](err); err != nil && (!ok || decodeErr.IsTransient) || err == nil && !json.Valid(view.Bytes) {
		t.Fatalf("got %v and %q", err, view.Bytes)
	}
	var cursor jsonwalk.Cursor
	cursor.Reset(view.Bytes)
	cursor.SkipValidated(view.Validated)
	if cursor.Members(nil); err == nil && cursor.End() != nil {
		t.Fatalf("skipping the validated containers of %q gave %v", view.Bytes, cursor.End())
	}
}

func addSeeds(f *testing.F) {
	for _, encoded := range append(newOrder(200).encode(), newOrder(500).encode()...) {
		f.Add(encoded.content)
	}
}

func FuzzAvro(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, content []byte) {
		checkDecoded(t, newMessage(testSet(), "avro", content, message.SchemaEncodingAttribute, "BINARY"))
		checkDecoded(t, newMessage(testSet(), "avro", content, message.SchemaEncodingAttribute, "JSON"))
	})
}

func FuzzAvroSchema(f *testing.F) {
	f.Add(noteSchema, []byte(noteBinary))
	f.Add(listSchema, []byte(`{"next":{"Node":{"next":null}}}`))
	f.Add(`{"type":"record","name":"R","fields":[{"name":"a","type":{"type":"map","values":["float","bytes"]},"default":{"k":1}}]}`, []byte(`{}`))
	f.Fuzz(func(t *testing.T, definition string, content []byte) {
		if schema, err := payload.CompileAvro(definition); err == nil {
			checkDecoded(t, newMessage(new(payload.NewSet([]payload.Entry{{Schema: schema}})), "", content))
		}
	})
}

func FuzzProtobuf(f *testing.F) {
	addSeeds(f)
	sample := []byte(`{"child":{"aFloat":1.5,"packed":[1,-2]},"byName":{"a":{"wrapped":"5"}},"byFlag":{"true":"x"},"createdAt":"2027-01-01T00:00:00Z",` +
		`"timeout":"1s","extra":{"a":[null,1]},"mask":"aB","detail":{"@type":"x/acme.Item","sku":"a"},"choiceItem":{},"aBytes":"AP8="}`)
	f.Add(sample)
	f.Add(must(proto.Marshal(parseProto("Everything", sample))))
	f.Fuzz(func(t *testing.T, content []byte) {
		checkDecoded(t, newMessage(testSet(), "everything", content, message.SchemaEncodingAttribute, "BINARY"))
		checkDecoded(t, newMessage(testSet(), "everything", content, message.SchemaEncodingAttribute, "JSON"))
	})
}

func FuzzEvents(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/firestore.binpb")))
	f.Add(must(os.ReadFile("testdata/datastore.binpb")))
	f.Fuzz(func(t *testing.T, content []byte) {
		for _, eventType := range []string{"google.cloud.firestore.document.v1.updated", "google.cloud.datastore.entity.v1.updated"} {
			checkDecoded(t, newMessage(testSet(), "", content, "ce-type", eventType, message.SchemaEncodingAttribute, "BINARY"))
		}
	})
}

func FuzzCompression(f *testing.F) {
	addSeeds(f)
	rule := must(filter.ParseSQL("data.site IS NULL OR payload() = ''", filter.Options{}))
	f.Fuzz(func(t *testing.T, content []byte) {
		m := newMessage(testSet(), "", content)
		view, viewErr := m.View(t.Context())
		if _, err := rule.Match(m); viewErr != nil && !errors.Is(err, viewErr) || len(view.Bytes) > max(len(content), 16<<20) {
			t.Fatalf("the view has %d bytes and the error %v, and the rule %v", len(view.Bytes), viewErr, err)
		}
	})
}

// BenchmarkMatch attaches the decoder and evaluates one rule that is true.
func BenchmarkMatch(b *testing.B) {
	for _, size := range []int{100, 1000, 100_000, 10_000_000} {
		for _, encoded := range newOrder(size).encode() {
			for name, sql := range map[string]string{"payload": "data.site = 'north'", "attribute": "site IS NULL"} {
				if name == "attribute" && size != 1000 {
					continue
				}
				b.Run(fmt.Sprintf("%s/%d/%s", name, size, encoded.name), func(b *testing.B) {
					rule, m := must(filter.ParseSQL(sql, filter.Options{})), encoded.newMessage()
					b.ReportAllocs()
					for b.Loop() {
						testSet().Attach(m)
						if matched, err := rule.Match(m); !matched {
							b.Fatal(err)
						}
					}
				})
			}
		}
	}
}
