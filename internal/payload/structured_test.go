package payload_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pushsieve/pushsieve/filter"
	"github.com/pushsieve/pushsieve/internal/admission"
	"github.com/pushsieve/pushsieve/message"
	"github.com/pushsieve/pushsieve/projection"
)

const eventContext = `"specversion":"1.0","id":"e-1","source":"/shop","type":"order.paid","subject":"o-7"`

// projectMessage returns template with this body, projected, and with testSet attached.
func projectMessage(template message.Message, body []byte) *message.Message {
	template.Body = body
	projection.Project(&template)
	testSet().Attach(&template)
	return &template
}

func TestCompressedEventIsEvaluatedLikeThePlainOne(t *testing.T) {
	sources := []string{
		"ce.type = 'order.paid'", "ce.type <> 'order.paid'", "[CE-TYPE] LIKE 'order.%'", "ce.absent IS NULL", "EXISTS(ce.subject)",
		"sys.Label = 'o-7'", "ce.datacontenttype IS NULL", "data.total = 901", "data.site = 'north'",
	}
	for i := range 20 { // with this many keys, the message's own attributes select the index's probes
		sources = append(sources, fmt.Sprintf("ce.key%d = 'x'", i))
	}
	rules := []*filter.Rule{must(filter.ParsePubSub(`attributes.ce-type = "order.paid"`))}
	for _, source := range sources {
		rules = append(rules, must(filter.ParseSQL(source, filter.Options{})))
	}
	set, encodeBase64 := filter.NewSet(rules), base64.StdEncoding.EncodeToString
	avroOrder := must(avroOracle().BinaryFromNative(nil, newOrder(100).toGoavro()))
	for templateName, template := range map[string]message.Message{
		"push":             {},
		"labelled":         {Attributes: message.FromMap(map[string]string{"content-type": "application/cloudevents+json"})},
		"publisher's type": {Attributes: message.FromMap(map[string]string{"ce-type": "own"})},
		"Eventarc":         {Shape: message.Eventarc, Wrapper: message.FromMap(map[string]string{"ce-type": "wrapper", "ce-key3": "x"})},
		"binary event":     {Shape: message.Binary, Attributes: message.FromMap(map[string]string{"ce-type": "outer"})},
		"Avro topic":       {Topic: "avro"},
	} {
		for bodyName, body := range map[string]string{
			"JSON data":       `{` + eventContext + `,"key7":"x","data":{"total":901}}`,
			"no data":         `{` + eventContext + `}`,
			"no type":         `{"specversion":"1.0","subject":"o-7","total":901}`,
			"compressed data": `{` + eventContext + `,"data_base64":"` + encodeBase64(compress("gzip", []byte(`{"total":901}`))) + `"}`,
			"Avro data":       `{` + eventContext + `,"data_base64":"` + encodeBase64(avroOrder) + `"}`,
			"not an event":    `{"type":"order.paid","total":901}`,
			"binary":          "\x00\xff",
		} {
			t.Run(templateName+"/"+bodyName, func(t *testing.T) {
				plain, compressed := projectMessage(template, []byte(body)), projectMessage(template, compress("gzip", []byte(body)))
				if actual, expected := fmt.Sprint(set.Match(compressed, nil)), fmt.Sprint(set.Match(plain, nil)); actual != expected {
					t.Errorf("got hits %s, expected %s", actual, expected)
				}
				for _, rule := range rules {
					if actual, expected := rule.Explain(compressed).String(), rule.Explain(plain).String(); actual != expected {
						t.Fatalf("got\n%s\nexpected\n%s", actual, expected)
					}
				}
			})
		}
	}
}

func TestOnlyAReadOfTheContextOrTheDataDecompresses(t *testing.T) {
	oversized := compress("zstd", []byte(`{`+eventContext+`,"data":"`+strings.Repeat("x", 16<<20)+`"}`))
	template := message.Message{ID: "1", Attributes: message.FromMap(map[string]string{"kind": "ce.sys.x", "ce-region": "eu"})}
	for source, isDecompressed := range map[string]bool{
		"kind = 'ce.sys.x'": false, "sys.MessageId = '1'": false, "ce.region = 'eu'": false, "kind IS NOT NULL OR ce.type = 'a'": false,
		"ce.type = 'a'": true, "ce.type <> 'a'": true, "ce.type IS NULL": true, "ce.type IN ('a', 'b')": true, "sys.Label IS NULL": true, "data.n = 1": true,
	} {
		m := projectMessage(template, oversized)
		matched, err := must(filter.ParseSQL(source, filter.Options{})).Match(m)
		if _, isDecodeErr := errors.AsType[*message.DecodeError](err); matched == isDecompressed || isDecodeErr != isDecompressed {
			t.Errorf("%s: got %t (%v), expected an error about the size: %t", source, matched, err, isDecompressed)
		}
		if actual := m.GetDecoderError() != nil; actual != isDecompressed {
			t.Errorf("%s: decompressed is %t, expected %t", source, actual, isDecompressed)
		}
	}
}

func TestReadingACompressedContextIsChargedToTheRequest(t *testing.T) {
	m := projectMessage(message.Message{}, compress("gzip", []byte(`{`+eventContext+`,"data":"`+strings.Repeat("x", 2<<20)+`"}`)))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ticket := admission.NewController(time.Second).Begin(ctx)
	defer ticket.End()
	for admission.Reserve(ticket, 1<<20) == nil {
	}
	if _, err := must(filter.ParseSQL("ce.type = 'order.paid'", filter.Options{})).MatchContext(ticket, m); err == nil || !strings.Contains(err.Error(), "cannot be decoded") {
		t.Errorf("with no memory left: got %v, expected a failure to reserve it", err)
	}
}
