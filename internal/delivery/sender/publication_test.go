package sender

import (
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/protobuf/proto"

	"github.com/pushsieve/pushsieve/internal/testkit"
	"github.com/pushsieve/pushsieve/message"
)

func TestEncodedAttributesDecodeAsPubsubMessage(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		expected := map[string]string{}
		for range random.IntN(20) {
			expected[strings.Repeat("k", 1+random.IntN(256))] = strings.Repeat("é", random.IntN(513))
		}
		var decoded pubsubpb.PubsubMessage
		testkit.Must(t, proto.Unmarshal(encodeAttributes(message.FromMap(expected)), &decoded))
		if !maps.Equal(decoded.GetAttributes(), expected) || len(decoded.ProtoReflect().GetUnknown()) > 0 {
			t.Fatalf("decoded %v, expected the attributes %v", &decoded, expected)
		}
	}
}

func TestReservedKeysAreRenamedWithoutReplacingAnother(t *testing.T) {
	original := map[string]string{"GOOG": "1", "goog": "2", "pushsieve-attr-goog": "3", "z": "4"}
	expected := map[string]string{"pushsieve-attr-GOOG": "1", "pushsieve-attr-pushsieve-attr-goog": "2", "pushsieve-attr-goog": "3", "z": "4"}
	attributes := message.FromMap(original)
	if renamed := renameReservedKeys(attributes).Map(); !maps.Equal(renamed, expected) || !maps.Equal(attributes.Map(), original) {
		t.Errorf("got %v and left %v, expected %v and the original", renamed, attributes, expected)
	}
}
