package e2e

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"net/http"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/pushsieve/pushsieve/internal/testkit"
)

func TestProtobufIsNotAcknowledgedWhileItsSchemaServiceIsDown(t *testing.T) {
	service, receiver, client := testkit.NewReceiver(t), testkit.NewReceiver(t), newTestClient(t, http1)
	deadLetters := testkit.NewReceiver(t)
	service.SetStatus(http.StatusServiceUnavailable)
	server := testkit.Serve(t, []string{"PUBSUB_EMULATOR_HOST=" + service.URL}, "--deadline", "1m", "--rules", writeTempFile(t, `
dead_letter: "`+deadLetters.URL+`"
payloads: [{topic: payments, pubsub_schema: projects/acme/schemas/payment}]
routes: [{name: free, sql: kind = 'payment' AND data.total_cents = 0, to: "`+receiver.URL+`"}]`))
	push := func(kind, data string) httpResult {
		return client.push(t.Context(), server.URL+"/topics/payments", message{ID: kind + data, Data: []byte(data), Attributes: attributes{
			"kind": kind, "googclient_schemaname": "projects/acme/schemas/payment", "googclient_schemarevisionid": "badd311f", "googclient_schemaencoding": "BINARY",
		}})
	}
	const free, paid = "\x0a\x01a", "\x0a\x01b\x10\x05"
	for _, data := range []string{free, paid} {
		testkit.ExpectContains(t, push("payment", data).expectStatus(t, http.StatusServiceUnavailable).body, "cannot be fetched now")
	}
	push("other", free).expectStatus(t, http.StatusNoContent) // the attribute alone decides

	service.SetHandler(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"type":"PROTOCOL_BUFFER","definition":%q}`, `syntax = "proto3"; message Payment { string id = 1; int64 total_cents = 2; }`)
	})
	testkit.WaitUntil(t, testTimeout, "a non-match to be acknowledged", func() bool { return push("payment", paid).status == http.StatusNoContent })
	push("payment", free).expectStatus(t, http.StatusNoContent)
	if receiver.Count() != 1 || deadLetters.Count() != 0 {
		t.Errorf("%d deliveries and %d dead letters, expected 1 and 0", receiver.Count(), deadLetters.Count())
	}
}

func TestBurstOfCompressedPayloadsStaysUnder400MiB(t *testing.T) {
	if runtime.GOOS != "linux" || testkit.RaceEnabled {
		t.Skip("peak memory is read from /proc, and the race detector multiplies it")
	}
	compress := func(content []byte) (gzipped, zstandard []byte) {
		var gzipBuffer, zstdBuffer bytes.Buffer
		gzipWriter, _ := gzip.NewWriterLevel(&gzipBuffer, gzip.BestSpeed)
		zstdWriter, _ := zstd.NewWriter(&zstdBuffer, zstd.WithEncoderLevel(zstd.SpeedFastest))
		_, _ = gzipWriter.Write(content)
		_, _ = zstdWriter.Write(content)
		testkit.Must(t, gzipWriter.Close())
		testkit.Must(t, zstdWriter.Close())
		return gzipBuffer.Bytes(), zstdBuffer.Bytes()
	}
	gzipPart, zstdPart := compress(make([]byte, 4<<20))
	_, largest := compress(fmt.Appendf(nil, `{"id":1,"padding":"%s"}`, bytes.Repeat([]byte("a"), 16<<20-32)))
	deadLetters := make(chan message, 4*burstSize)
	env := serveTopics(t, func(_ context.Context, _ string, batch []message) error {
		for _, m := range batch {
			deadLetters <- m
		}
		return nil
	})
	server := testkit.Serve(t, append(env, listInstanceEnv(512)...), "--deadline", "80s", "--rules", writeTempFile(t, `
dead_letter: projects/test/topics/dead
payloads: [{topic: lists, avro: {type: array, items: string}}]
routes: [{name: r, sql: data.id = 2, to: "-"}]`))
	client := newTestClient(t, http1)
	for _, c := range []struct {
		name, topic string
		data        []byte
		reason      string
	}{
		{"gzip bomb", "any", bytes.Repeat(gzipPart, 32), "over the limit of 16 MiB"},
		{"zstd bomb", "any", bytes.Repeat(zstdPart, 256), "over the limit of 16 MiB"},
		{"false length", "lists", []byte("\x02\xfe\xff\xff\xff\x0f"), "a declared length"},
		{"just under the limit", "any", largest, ""},
	} {
		var running sync.WaitGroup
		for i := range burstSize {
			running.Go(func() {
				m := message{ID: strconv.Itoa(i), Data: c.data}
				testkit.WaitUntil(t, testTimeout, c.name+" to be acknowledged", func() bool {
					return client.push(t.Context(), server.URL+"/topics/"+c.topic, m).status == http.StatusNoContent
				})
			})
		}
		running.Wait()
		if isRefused := c.reason != ""; isRefused && len(deadLetters) < burstSize || !isRefused && len(deadLetters) > 0 {
			t.Errorf("%s: %d dead letters", c.name, len(deadLetters))
		}
		for len(deadLetters) > 0 {
			testkit.ExpectContains(t, (<-deadLetters).Attributes["pushsieve-reason"], "decode-error", c.reason)
		}
		peakMiB := readPeakMiB(t, server)
		if t.Logf("%s: peak memory %d MiB", c.name, peakMiB); peakMiB >= 400 {
			t.Errorf("%s: peak memory is %d MiB, expected under 400", c.name, peakMiB)
		}
	}
}
