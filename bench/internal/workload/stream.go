package workload

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/pushsieve/pushsieve/bench/internal/relay"
)

// Stream is an endless series of numbered messages. They are rendered once, with
// holes for their ids, so that sending one costs next to nothing. It is read-only,
// and its fields are exported for encoding/gob.
type Stream struct {
	// PerRequest is how many messages each request holds.
	PerRequest int
	// RunMultiple is the number of messages of which a run is a multiple.
	RunMultiple int

	Templates []template
	// TemplateIndexes and Matching have an element for each request and each message of a period.
	TemplateIndexes []int
	Matching        []bool
}

// Requests returns the stream as HTTP/1.1 requests, with the headers that Cloud Run adds to a push with this token.
func Requests(spec Spec, shape Shape, token string) *Stream {
	random := rand.New(rand.NewPCG(3, 4))
	path := "/"
	if spec.Topic != "" {
		path = "/topics/" + spec.Topic
	}
	return newStream(spec, shape.perRequest(spec.Size), func(messages []Message) []byte {
		headers, body := shape.render(messages)
		if messages[0].ShouldMatch {
			headers = append(headers, Pair{relay.ForwardHeader, "1"})
		}
		text := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %d\r\n", path, len(body))
		for _, h := range append(headers, newCloudRunHeaders(random, token)...) {
			text = fmt.Appendf(text, "%s: %s\r\n", h.Key, h.Value)
		}
		return append(append(text, "\r\n"...), body...)
	})
}

func newCloudRunHeaders(random *rand.Rand, token string) []Pair {
	traceID, spanID := fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()), random.Uint64()
	return []Pair{
		{"Authorization", "Bearer " + token},
		{"Traceparent", fmt.Sprintf("00-%s-%016x-00", traceID, spanID)},
		{"X-Cloud-Trace-Context", fmt.Sprintf("%s/%d", traceID, spanID)},
		{"User-Agent", "APIs-Google; (+https://developers.google.com/webmasters/APIs-Google.html)"},
		{"From", "noreply@google.com"}, {"Accept", "application/json"}, {"Accept-Encoding", "gzip, deflate, br"},
		{"X-Forwarded-For", "192.0.2.1"}, {"X-Forwarded-Proto", "https"}, {"Forwarded", `for="192.0.2.1";proto=https`},
	}
}

// Lines returns the stream as a message file, with each message on a new line.
func Lines(spec Spec, shape Shape) *Stream {
	return newStream(spec, 1, func(messages []Message) []byte {
		_, body := shape.render(messages)
		return append([]byte(body), '\n')
	})
}

func newStream(spec Spec, perRequest int, render func([]Message) []byte) *Stream {
	s, messages := &Stream{PerRequest: perRequest, RunMultiple: Block}, spec.Messages()
	if spec.AllMatch && spec.Size > MB {
		s.RunMultiple = 2 // a block would take seconds
	}
	for _, m := range messages {
		s.Matching = append(s.Matching, m.ShouldMatch)
	}
	indexesByPayload := map[string]int{}
	for group := range slices.Chunk(messages, perRequest) {
		index, isRendered := indexesByPayload[group[0].Payload]
		if !isRendered {
			index, s.Templates = len(s.Templates), append(s.Templates, cutAtIDs(render(group)))
			indexesByPayload[group[0].Payload] = index
		}
		s.TemplateIndexes = append(s.TemplateIndexes, index)
	}
	return s
}

// Period is after how many messages everything but the id repeats.
func (s *Stream) Period() int { return len(s.Matching) }

// ShouldMatch reports whether the rules must match the message with this number.
func (s *Stream) ShouldMatch(number int) bool { return s.Matching[number%len(s.Matching)] }

// template is the text between ids. Each part but the last is followed by the id of the request's nth message.
type template []part

type part struct {
	Text  []byte
	Index int
}

func cutAtIDs(text []byte) (t template) {
	for {
		index, at := FindID(text)
		if at < 0 {
			return append(t, part{text, -1})
		}
		t, text = append(t, part{text[:at], index}), text[at+idLength:]
	}
}

// Cursor reads a stream, reusing its memory. It is for one goroutine.
type Cursor struct {
	stream *Stream
	pieces [][]byte
	ids    []byte
}

// Cursor returns a new cursor.
func (s *Stream) Cursor() *Cursor { return &Cursor{stream: s} }

// At returns the pieces of the request that starts with message first. They last until the next call.
func (c *Cursor) At(first int) [][]byte {
	s := c.stream
	c.pieces, c.ids = c.pieces[:0], c.ids[:0]
	for _, p := range s.Templates[s.TemplateIndexes[first/s.PerRequest%len(s.TemplateIndexes)]] {
		if c.pieces = append(c.pieces, p.Text); p.Index >= 0 {
			c.ids = appendID(c.ids, first+p.Index)
			c.pieces = append(c.pieces, c.ids[len(c.ids)-idLength:])
		}
	}
	return c.pieces
}

// Check returns an error unless got holds, once each, the numbers from first up to end that are expected, and no other.
func Check(got []int, first, end int, isExpected func(number int) bool) error {
	times := make([]int, end-first)
	for _, number := range got {
		if number < first || number >= end {
			return fmt.Errorf("message %d arrived, but was not sent in this run", number)
		}
		times[number-first]++
	}
	for i, n := range times {
		expected := 0
		if isExpected(first + i) {
			expected = 1
		}
		if n != expected {
			return fmt.Errorf("message %d arrived %d times, expected %d", first+i, n, expected)
		}
	}
	return nil
}
