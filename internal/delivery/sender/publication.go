package sender

import (
	"slices"
	"strconv"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pushsieve/pushsieve/internal/delivery/parked"
	"github.com/pushsieve/pushsieve/internal/delivery/reason"
	"github.com/pushsieve/pushsieve/internal/gcp/quota"
	"github.com/pushsieve/pushsieve/internal/tracing"
	"github.com/pushsieve/pushsieve/message"
	"github.com/pushsieve/pushsieve/projection"
)

// renderPublication returns the message to publish to topic, or names the limit of Pub/Sub that it exceeds.
// Its attributes are already encoded, so its Attributes field is nil.
func renderPublication(topic string, out *Outgoing) (*pubsubpb.PubsubMessage, *reason.Failure) {
	data, rendered, err := projection.RenderListForTopic(out.Message, out.Format)
	if err != nil {
		return nil, reason.New(reason.FormatError, err)
	}
	attributes := renameReservedKeys(rendered)
	attributes.Set(message.Attribute{Key: projection.HopsAttribute, Value: strconv.Itoa(out.Message.Hops + 1)})
	checkLimits := func() error { return quota.Check(topic, data, attributes, out.Message.OrderingKey) }
	if !out.IsRecord { // a record has attributes of its own for its key and trace
		if len(attributes) < quota.MaxAttributes {
			attributes.Set(message.Attribute{Key: parked.KeyIdempotency, Value: out.IdempotencyKey})
		}
		if trace := out.Trace.ForStorage(); trace.Parent != "" {
			if attributes = replaceTrace(attributes, trace); checkLimits() != nil {
				attributes.Delete(tracing.ParentAttribute)
				attributes.Delete(tracing.StateAttribute)
			}
		}
	}
	if err := checkLimits(); err != nil {
		return nil, reason.New(reason.OverLimit, err)
	}
	publication := &pubsubpb.PubsubMessage{Data: data, OrderingKey: out.Message.OrderingKey}
	publication.ProtoReflect().SetUnknown(encodeAttributes(attributes))
	return publication, nil
}

// renameReservedKeys returns a copy of attributes in which each key that Pub/Sub reserves has a prefix that makes it unique.
func renameReservedKeys(attributes message.Attributes) message.Attributes {
	renamed := slices.Grow(slices.Clip(attributes), 4) // capacity for the attributes that renderPublication adds
	for _, attribute := range attributes {
		if !quota.Reserved(attribute.Key) {
			continue
		}
		renamed.Delete(attribute.Key)
		for isTaken := true; isTaken; _, isTaken = attributes.Exact(attribute.Key) {
			attribute.Key = quota.RenamedPrefix + attribute.Key
		}
		renamed.Set(attribute)
	}
	return renamed
}

// replaceTrace propagates trace as Google's clients do. The publisher's attributes for it were renamed like any reserved key.
func replaceTrace(attributes message.Attributes, trace tracing.Context) message.Attributes {
	attributes.Delete(quota.RenamedPrefix + tracing.ParentAttribute)
	attributes.Delete(quota.RenamedPrefix + tracing.StateAttribute)
	attributes.Set(message.Attribute{Key: tracing.ParentAttribute, Value: trace.Parent})
	if trace.State != "" {
		attributes.Set(message.Attribute{Key: tracing.StateAttribute, Value: trace.State})
	}
	return attributes
}

// The field numbers of PubsubMessage.attributes, and of a map entry's key and value.
const attributesField, keyField, valueField = 2, 1, 2

// encodeAttributes returns the wire form of PubsubMessage.attributes. The protobuf
// library encodes a Go map by reflection, which would be a third of the cost of an audit record.
func encodeAttributes(attributes message.Attributes) []byte {
	const maxOverheadBytes = 9 // three tags and three lengths, within Pub/Sub's limits
	size := 0
	for _, attribute := range attributes {
		size += len(attribute.Key) + len(attribute.Value) + maxOverheadBytes
	}
	encoded := make([]byte, 0, size)
	for _, attribute := range attributes {
		entrySize := protowire.SizeTag(keyField) + protowire.SizeBytes(len(attribute.Key)) + protowire.SizeTag(valueField) + protowire.SizeBytes(len(attribute.Value))
		encoded = protowire.AppendVarint(protowire.AppendTag(encoded, attributesField, protowire.BytesType), uint64(entrySize))
		encoded = protowire.AppendString(protowire.AppendTag(encoded, keyField, protowire.BytesType), attribute.Key)
		encoded = protowire.AppendString(protowire.AppendTag(encoded, valueField, protowire.BytesType), attribute.Value)
	}
	return encoded
}
