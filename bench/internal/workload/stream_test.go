package workload_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"

	"github.com/pushsieve/pushsieve/bench/internal/workload"
	"github.com/pushsieve/pushsieve/message"
	"github.com/pushsieve/pushsieve/projection"
)

func TestPayloadsAreJSONOfTheStatedSize(t *testing.T) {
	for _, size := range []workload.Size{100, workload.KB, 100 * workload.KB} {
		for _, family := range []workload.Family{workload.Regular, workload.Irregular} {
			for _, m := range (workload.Spec{Size: size, Family: family}).Messages() {
				if len(m.Payload) != int(size) || !json.Valid([]byte(m.Payload)) {
					t.Fatalf("%s at %s has %d bytes: %.200s", family, size, len(m.Payload), m.Payload)
				}
			}
		}
	}
}

func TestSeedDeterminesPayloads(t *testing.T) {
	for _, family := range []workload.Family{workload.Regular, workload.Irregular} {
		getPayload := func(seed uint64) string {
			return workload.Spec{Size: workload.KB, Family: family, Seed: seed}.Messages()[0].Payload
		}
		if first, repeated, other := getPayload(1), getPayload(1), getPayload(2); first != repeated || first == other {
			t.Errorf("%s with seeds 1, 1 and 2 gave:\n%s\n%s\n%s", family, first, repeated, other)
		}
	}
}

// A shape that pushsieve took for another would still be routed, and its figure would be mislabelled.
func TestEachShapeIsReadAsItself(t *testing.T) {
	spec := workload.Spec{Size: workload.KB}
	for shape, expected := range map[workload.Shape]message.Shape{
		workload.Wrapped: message.Push, workload.Unwrapped: message.Unwrapped, workload.Bare: message.Bare,
		workload.Binary: message.Binary, workload.Structured: message.Structured, workload.Batch: message.Structured,
		workload.Eventarc: message.Eventarc, workload.BinaryInPubSub: message.Push, workload.StructuredInPubSub: message.Push,
	} {
		stream := workload.Requests(spec, shape, "token")
		request, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(bytes.Join(stream.Cursor().At(0), nil))))
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(request.Body)
		got, err := new(projection.Reader).Read(request.Header, body, "")
		if err != nil || len(got) != stream.PerRequest {
			t.Fatalf("shape %d gave %d messages: %v", shape, len(got), err)
		}
		if got[0].Shape != expected || !bytes.HasSuffix(got[0].Data, []byte(spec.Messages()[0].Payload[1:])) {
			t.Errorf("shape %d was read as %v with the data %.100s", shape, got[0].Shape, got[0].Data)
		}
	}
}
