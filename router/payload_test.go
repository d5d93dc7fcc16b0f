package router_test

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pushsieve/pushsieve/internal/jsonwalk"
	"github.com/pushsieve/pushsieve/internal/testkit"
	"github.com/pushsieve/pushsieve/message"
	"github.com/pushsieve/pushsieve/projection"
	"github.com/pushsieve/pushsieve/router"
)

const (
	noteSchema = `{"type":"record","name":"Note","fields":[{"name":"id","type":"long"},{"name":"note","type":["null","string"]}]}`
	noteBinary = "\x54\x02\x04hi"
)

func compressGzip(t *testing.T, text string) []byte {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	_, _ = writer.Write([]byte(text))
	testkit.Must(t, writer.Close())
	return buffer.Bytes()
}

func TestUnreadablePayloadIsADeadLetterNotANonMatch(t *testing.T) {
	for name, settings := range map[string]string{
		"rule":     `routes: [{name: r, sql: data.id = 42, to: "%s"}]`,
		"action":   `routes: [{name: r, sql: 1=1, action: SET id = data.id, to: "%s"}]`,
		"template": "routes: [{name: r, sql: 1=1, to: t}]\ntargets: {t: {url: '%s', body: '{{ data.id }}'}}",
		"schema":   "routes: [{name: r, sql: 1=1, to: '%s'}]\nschemas: [{schema: {type: object}}]",
	} {
		t.Run(name, func(t *testing.T) {
			r, dead := testkit.NewReceiver(t), newTopic(t)
			p := startProxy(t, router.Config{}, "dead_letter: %s\n"+settings, dead, r.URL)
			p.push(204, "/", envelope{ID: "1", Data: []byte(noteBinary)})
			record := dead.requireMessages(t, 1)[0]
			assertEqual(t, "payload", string(record.Data), noteBinary)
			testkit.ExpectContains(t, record.Attributes["pushsieve-reason"], "decode-error: ", "is binary", "payloads:")
			testkit.ExpectContains(t, p.logs.String(), "decode-error: ")
			testkit.ExpectContains(t, p.get("/metrics"), "pushsieve_decode_errors_total 1\n")
			requireRequests(t, r, 0)
		})
	}
	t.Run("with no dead letters it is not acknowledged", func(t *testing.T) {
		p := startProxy(t, router.Config{}, `routes: [{name: r, sql: "data.site = 'north'", to: "-"}]`)
		testkit.ExpectContains(t, p.push(503, "/", envelope{ID: "1", Data: []byte(`{"site":"north","humidity":NaN}`)}).body, "decode-error", "NaN at byte 27")
	})
}

func TestTemplatesAndSchemasReadTheDecodedPayload(t *testing.T) {
	r := testkit.NewReceiver(t)
	p := startProxy(t, router.Config{}, `
payloads: [{topic: notes, avro: %s}]
schemas: [{topic: notes, schema: {properties: {id: {minimum: 1}}}}]
targets: {json: {url: "%s", body: "{{= data }}"}, text: {url: "%[2]s", body: {text: "{{ data }}"}}, event: {url: "%[2]s", format: cloudevents, body: "{{= data }}"}}
routes: [{name: json, sql: data.id = 42, to: [json, event]}, {name: text, sql: "payload() LIKE 'Control%%'", to: text}]`, noteSchema, r.URL)
	labels := attributes{"content-type": "avro/binary", "content-encoding": "gzip"}
	p.push(204, "/topics/notes", envelope{ID: "1", Data: compressGzip(t, noteBinary), Attributes: labels})
	for _, request := range requireRequests(t, r, 2) {
		testkit.ExpectContains(t, request.Header.Get("Content-Type"), "application/json")
		assertEqual(t, "encoding", request.Header.Get("Content-Encoding"), "")
		if request.Header.Get("Ce-Id") == "" {
			assertEqual(t, "body", string(request.Body), `{"id":42,"note":"hi"}`)
		}
	}
	p.push(204, "/topics/text", envelope{ID: "2", Data: []byte("Control plane is moving to 1.33.2.")})
	assertEqual(t, "body", string(requireRequests(t, r, 3)[2].Body), `{"text":"Control plane is moving to 1.33.2."}`)
	testkit.ExpectContains(t, p.push(400, "/topics/notes", envelope{ID: "3", Data: []byte("\x00\x00")}).body, "data.id", "minimum")
}

func TestRetriedCopyDecodesForItsTemplate(t *testing.T) {
	r, retry := testkit.NewReceiver(t), newTopic(t)
	p := startProxy(t, router.Config{}, `
retry: %s
payloads: [{topic: notes, avro: '%s'}]
targets: {t: {url: "%s", body: "{{ data.note }} {{ id }}"}}
routes: [{name: r, sql: 1=1, action: SET id = data.id, to: t}]`, retry, noteSchema, r.URL)
	r.SetStatus(500)
	p.push(204, "/topics/notes", envelope{ID: "1", Data: []byte(noteBinary), Attributes: attributes{"googclient_schemaencoding": "BINARY"}})
	r.SetStatus(204)
	p.push(204, "/retry", retry.requireMessages(t, 1)[0])
	assertEqual(t, "body", string(requireRequests(t, r, 2)[1].Body), `"hi 42"`)
}

func TestChangedSchemaFileIsReloaded(t *testing.T) {
	r, path := testkit.NewReceiver(t), filepath.Join(t.TempDir(), "note.avsc")
	testkit.Must(t, os.WriteFile(path, []byte(strings.Replace(noteSchema, `"id"`, `"key"`, 1)), 0o600))
	p := startProxy(t, router.Config{Reload: 10 * time.Millisecond}, "payloads: [{avro: '%s'}]\nroutes: [{name: r, sql: data.id = 42, to: '%s'}]", path, r.URL)
	note := envelope{ID: "1", Data: []byte(noteBinary)}
	p.push(204, "/", note)
	requireRequests(t, r, 0)
	testkit.Must(t, os.WriteFile(path, []byte("\uFEFF"+noteSchema+"\r\n"), 0o600))
	testkit.WaitUntil(t, time.Minute, "the new schema to apply", func() bool {
		p.do(http.MethodPost, "/", strings.NewReader(note.String()))
		return r.Count() > 0
	})
}
func (s sample) hasUnreadablePayload(t *testing.T) bool {
	header := http.Header{}
	for name, value := range s.Headers {
		header.Set(name, value)
	}
	messages, err := new(projection.Reader).Read(header, []byte(s.Body), "")
	if err != nil {
		t.Fatal(err)
	}
	return slices.ContainsFunc(messages, func(m message.Message) bool {
		view, err := m.View(t.Context())
		return err != nil || view.Kind == message.JSON && jsonwalk.Check(view.Bytes) != nil
	})
}
