package projection_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"pgregory.net/rapid"

	"github.com/pushsieve/pushsieve/message"
	"github.com/pushsieve/pushsieve/projection"
)

// renderOverHTTP renders m and passes it through net/http's own writer and parser.
func renderOverHTTP(t testingT, m *message.Message, f projection.Format) (http.Header, string) {
	t.Helper()
	header, body := render(t, m, f)
	out, _ := http.NewRequest(http.MethodPost, "http://127.0.0.1/", strings.NewReader(body))
	out.Header = header
	var wire bytes.Buffer
	if err := out.Write(&wire); err != nil {
		t.Fatalf("%v: %v", f, err)
	}
	in, err := http.ReadRequest(bufio.NewReader(&wire))
	if err != nil {
		t.Fatalf("%v: %v", f, err)
	}
	for name, sent := range header {
		if !slices.Equal(in.Header[name], sent) {
			t.Fatalf("%v: header %q was sent as %q and arrived as %q", f, name, sent, in.Header[name])
		}
	}
	return in.Header, body
}

// isTrimmedJSON reports whether actual is the JSON value in sent, without what surrounds it.
func isTrimmedJSON(actual, sent []byte) bool {
	return json.Valid(actual) && bytes.Equal(actual, bytes.TrimSpace(bytes.TrimPrefix(sent, []byte("\uFEFF"))))
}

func TestPayloadRoundTripsInEveryFormat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, data := drawMessage(t)
		if string(m.Data) != data {
			t.Fatalf("read %q, expected %q", m.Data, data)
		}
		for _, f := range formats {
			header, body := renderOverHTTP(t, m, f)
			back := readOne(t, header, body, "")
			if string(back.Data) != data && (f != projection.CloudEventsStructured || !isTrimmedJSON(back.Data, m.Data)) {
				t.Fatalf("after %v: %q, expected %q", f, back.Data, data)
			}
			if f != projection.CloudEvents && f != projection.CloudEventsStructured && !bytes.Equal(back.Body, m.Body) {
				t.Fatalf("body after %v: %q, expected %q", f, back.Body, m.Body)
			}
		}
	})
}

func TestNoAttributeIsLost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, _ := drawMessage(t)
		for _, f := range formats {
			header, body := renderOverHTTP(t, m, f)
			back := readOne(t, header, body, "")
			for _, a := range m.Attributes {
				isLabel := strings.EqualFold(a.Key, "content-type") && f != projection.PubSub && f != projection.Unwrapped
				if a.Key == "relay.topic" && a.Origin == message.Projected || isLabel {
					continue
				}
				if value, ok := back.Attributes.Get(a.Key); ok && value == a.Value {
					continue
				}
				if value, ok := back.Attributes.Get("ce-" + a.Key); !ok || value != a.Value {
					t.Fatalf("%v lost %+v: %q\n%q\n%s", f, a, back.Attributes.Map(), header, body)
				}
			}
		}
	})
}

func parseWithSDK(t testingT, header http.Header, body string) *event.Event {
	t.Helper()
	e, err := binding.ToEvent(context.Background(), cehttp.NewMessage(header, io.NopCloser(strings.NewReader(body))))
	if err == nil {
		err = e.Validate()
	}
	if err != nil {
		t.Fatalf("sdk-go: %v\n%q\n%s", err, header, body)
	}
	return e
}

// assertSDKReads checks that sdk-go finds m's data in both CloudEvents formats, directly or in a wrapped envelope.
func assertSDKReads(t testingT, m *message.Message) {
	t.Helper()
	for _, f := range []projection.Format{projection.CloudEvents, projection.CloudEventsStructured} {
		header, body := renderOverHTTP(t, m, f)
		e := parseWithSDK(t, header, body)
		if bytes.Equal(e.Data(), m.Data) || isTrimmedJSON(bytes.TrimSpace(e.Data()), m.Data) {
			continue
		}
		var envelope struct{ Message struct{ Data []byte } }
		if err := e.DataAs(&envelope); err != nil || !strings.HasSuffix(e.Type(), ".messagePublished") || !bytes.Equal(envelope.Message.Data, m.Body) {
			t.Fatalf("%v: sdk-go read %q, expected %q\n%s", f, e.Data(), m.Data, body)
		}
	}
}

func TestSDKReadsEveryEventSent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, _ := drawMessage(t)
		// An action may have set anything.
		for key, value := range rapid.MapOfN(keys, values, 0, 2).Draw(t, "set") {
			m.Attributes.Set(message.Attribute{Key: key, Value: value})
		}
		if _, err := projection.Render(m, projection.CloudEvents); err != nil {
			if m.Shape.FromPubSub() {
				t.Fatalf("a Pub/Sub message can always be wrapped: %v", err)
			}
			return
		}
		assertSDKReads(t, m)
	})
}

// assertReprojects checks that Project rebuilds m from its stored fields.
func assertReprojects(t testingT, m *message.Message) {
	t.Helper()
	stored := m.Clone()
	stored.Attributes = slices.DeleteFunc(stored.Attributes, func(a message.Attribute) bool { return a.Origin == message.Projected })
	stored.Body, stored.Data, stored.Base64 = append([]byte{}, m.Body...), nil, nil
	projection.Project(stored)

	expected := *m
	if expected.Base64, expected.Validated, stored.Validated = nil, nil, nil; !reflect.DeepEqual(*stored, expected) {
		t.Fatalf("Project gave %+v\nRead gave    %+v", *stored, expected)
	}
	for _, f := range formats {
		header, body := render(t, m, f)
		if again, bodyAgain := render(t, stored, f); !reflect.DeepEqual(header, again) || body != bodyAgain {
			t.Fatalf("%v: %q %s\nthen %q %s", f, header, body, again, bodyAgain)
		}
	}
}

func TestProjectMatchesRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, _ := drawMessage(t)
		assertReprojects(t, m)
	})
}

func readLine(t testingT, m *message.Message, f projection.Format) *message.Message {
	t.Helper()
	line, err := projection.AppendLine([]byte("before"), m, f)
	line, kept := bytes.CutPrefix(line, []byte("before"))
	if err != nil || !kept || bytes.ContainsAny(line, "\r\n") || !json.Valid(line) {
		t.Fatalf("%v: no JSON line: %q, %v", f, line, err)
	}
	back, err := new(projection.Reader).ReadValue(line)
	if err != nil {
		t.Fatalf("%v: %s: %v", f, line, err)
	}
	return back
}

func TestLinesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, _ := drawMessage(t)
		if rapid.Bool().Draw(t, "action") {
			m.Attributes.Delete("ce-tenant")
			m.Attributes.Set(message.Attribute{Key: rapid.SampledFrom([]string{"region", "a b", "ce-new"}).Draw(t, "key"), Value: values.Draw(t, "value")})
		}
		for _, f := range formats {
			back := readLine(t, m, f)
			if !bytes.Equal(back.Data, m.Data) {
				t.Fatalf("%v: data %q, expected %q", f, back.Data, m.Data)
			}
			switch {
			case f == projection.CloudEvents || f == projection.CloudEventsStructured:
				for _, a := range m.Attributes {
					// Eventarc's source names a topic of its own.
					replaced := strings.EqualFold(a.Key, "content-type") || a.Key == "relay.topic" && m.Shape == message.Eventarc
					if value, ok := back.Attributes.Get(a.Key); (!ok || value != a.Value) && !replaced {
						t.Fatalf("%v lost %+v: %q", f, a, back.Attributes.Map())
					}
				}
			case m.Shape == message.Structured:
				assertAttributes(t, back, m.Attributes.Map())
			default:
				if back.Base64, back.Original, back.Hops = m.Base64, m.Original, m.Hops; !reflect.DeepEqual(back, m) {
					t.Fatalf("%v: %+v\nexpected %+v", f, back, m)
				}
			}
		}
	})
}

func FuzzRead(f *testing.F) {
	headers := []http.Header{
		{}, jsonHeader, newHeader(eventarcHeaders),
		{"Content-Type": {"application/cloudevents+json"}}, {"Content-Type": {"application/cloudevents-batch+json"}},
		{"X-Goog-Pubsub-Message-Id": {"17"}},
	}
	for _, s := range loadSamples(f) {
		if len(s.Body) < 800 {
			for i := range headers {
				f.Add(uint8(i), s.Body)
			}
		}
	}
	var reader projection.Reader
	f.Fuzz(func(t *testing.T, which uint8, body string) {
		messages, err := reader.Read(headers[int(which)%len(headers)], []byte(body), "")
		if readErr := new(projection.Error); err != nil && (!errors.As(err, &readErr) || readErr.Cause == "") {
			t.Fatalf("not a *projection.Error: %v", err)
		}
		for i := range messages {
			m := &messages[i]
			if (m.Shape == message.Push || m.Shape == message.Structured) && !json.Valid([]byte(strings.TrimPrefix(body, "\uFEFF"))) {
				t.Fatal("accepted invalid JSON")
			}
			assertReprojects(t, m)
			assertSDKReads(t, m)
			if back := readLine(t, m, projection.Same); !bytes.Equal(back.Data, m.Data) {
				t.Fatalf("data after a line: %q", back.Data)
			}
		}
	})
}
