// Package quota checks messages against Pub/Sub's limits. One message over a limit
// fails its whole batch, so each is checked before it is published.
package quota

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/pushsieve/pushsieve/message"
)

// Pub/Sub's limits.
const (
	MaxAttributes       = 100
	maxKeyBytes         = 256
	maxValueBytes       = 1024
	maxOrderingKeyBytes = 1024
	maxRequestBytes     = 10_000_000
)

// RenamedPrefix is put before a key that cannot be published as it is.
const RenamedPrefix = "pushsieve-attr-"

// Reserved reports whether Pub/Sub reserves key.
func Reserved(key string) bool { return len(key) >= 4 && strings.EqualFold(key[:4], "goog") }

// Fits reports whether an attribute is within the limits for one.
func Fits(key, value string) bool {
	return key != "" && len(key) <= maxKeyBytes && len(value) <= maxValueBytes && utf8.ValidString(key) && utf8.ValidString(value)
}

// Check returns an error that names the limit that publishing this message to topic would exceed.
func Check(topic string, data []byte, attributes message.Attributes, orderingKey string) error {
	if len(attributes) > MaxAttributes {
		return fmt.Errorf("message has %d attributes (Pub/Sub limit %d)", len(attributes), MaxAttributes)
	}
	if len(orderingKey) > maxOrderingKeyBytes || !utf8.ValidString(orderingKey) {
		return fmt.Errorf("ordering key of %d bytes is too long or not UTF-8 (Pub/Sub limit %d bytes)", len(orderingKey), maxOrderingKeyBytes)
	}
	const fieldOverheadBytes = 10 // the most that protobuf adds to a field
	size := len(topic) + len(data) + len(orderingKey) + 4*fieldOverheadBytes
	for _, attribute := range attributes {
		key, value := attribute.Key, attribute.Value
		if !Fits(key, value) {
			return fmt.Errorf("attribute with a %d-byte key and a %d-byte value is outside Pub/Sub limits (key 1 to %d bytes, value up to %d, both UTF-8)",
				len(key), len(value), maxKeyBytes, maxValueBytes)
		}
		size += len(key) + len(value) + fieldOverheadBytes
	}
	if size > maxRequestBytes {
		return fmt.Errorf("message is %d bytes (Pub/Sub limit %d)", size, maxRequestBytes)
	}
	return nil
}
