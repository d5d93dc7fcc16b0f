package parked

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pushsieve/pushsieve/internal/gcp/quota"
	"github.com/pushsieve/pushsieve/message"
)

// Encode returns the record as a Pub/Sub message. Its attributes are always within Pub/Sub's limits,
// with one reserved for the hop count.
func (r Record) Encode() *message.Message {
	m := r.Message
	senderAttributes, headers := r.collectStoredAttributes()
	all := make(message.Attributes, 0, len(senderAttributes)+12)
	add := func(key, value string) {
		if value != "" {
			all = append(all, message.Attribute{Key: key, Value: value})
		}
	}
	add(keyVersion, version)
	for _, f := range r.listTextFields() {
		add(f.key, *f.value)
	}
	add(keyShape, m.Shape.String())
	add(keyAttempt, formatNonZero(m.DeliveryAttempt))
	add(keyMessageHops, formatNonZero(m.Hops))
	add(keyWrapper, encodePairs(m.Wrapper))
	add(keyHeaders, encodePairs(headers))
	if r.Edited != nil {
		add(keyAction, encodePairs(computeEdits(m, r.Edited)))
	}

	recordMessage := &message.Message{ID: m.ID, Time: m.Time, Hops: m.Hops}
	if r.NoData {
		add(keyData, dataOmitted)
	} else {
		recordMessage.Body, recordMessage.Base64 = m.Body, m.Base64
		head, tail := splitOriginal(m)
		add(keyOriginalHead, head)
		add(keyOriginalTail, tail)
	}
	packAttributes(recordMessage, append(all, senderAttributes...))
	recordMessage.Data = recordMessage.Body
	return recordMessage
}

// collectStoredAttributes returns the attributes that cannot be projected again, under the keys
// they are stored by, and those of them that came in headers.
func (r Record) collectStoredAttributes() (senderAttributes, headers message.Attributes) {
	senderAttributes = make(message.Attributes, 0, len(r.Message.Attributes))
	for _, a := range r.Message.Attributes {
		if a.Origin == message.Projected && !r.NoData {
			continue
		}
		if a.Origin == message.Header {
			headers = append(headers, message.Attribute{Key: a.Key})
		}
		key := a.Key
		if quota.Reserved(key) || isMetadataKey(key) {
			key = quota.RenamedPrefix + key
		}
		senderAttributes = append(senderAttributes, message.Attribute{Key: key, Value: a.Value})
	}
	return senderAttributes, headers
}

// isMetadataKey reports whether Decode would treat key as record or dead-letter metadata.
func isMetadataKey(key string) bool {
	return strings.HasPrefix(strings.ToLower(key), prefix) || strings.HasPrefix(key, deadLetterPrefix)
}

// A dead-lettering subscription adds its own attributes to a record, and the hop count and keyPacked take one each.
const maxUnpackedAttributes = quota.MaxAttributes - 7

// packAttributes sets as many attributes on recordMessage as Pub/Sub allows, and prepends the rest to
// its Body as one line.
func packAttributes(recordMessage *message.Message, attributes message.Attributes) {
	var rest message.Attributes
	kept := attributes[:0]
	for _, a := range attributes {
		if len(kept) < maxUnpackedAttributes && quota.Fits(a.Key, a.Value) {
			kept = append(kept, a)
		} else {
			rest = append(rest, a)
		}
	}
	if len(rest) > 0 {
		kept = append(kept, message.Attribute{Key: keyPacked, Value: "true"})
		recordMessage.Body, recordMessage.Base64 = slices.Concat([]byte(encodePairs(rest)+"\n"), recordMessage.Body), nil
	}
	recordMessage.Attributes = kept.Normalize()
}

func formatNonZero(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}
