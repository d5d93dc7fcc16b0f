package workload

import (
	"encoding/json/jsontext"
	"math"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// encodeFirestoreEvent returns a google.events.cloud.firestore.v1.DocumentEventData whose value has the order's members as fields.
func encodeFirestoreEvent(order string) string {
	document := appendBytesField(nil, 1, []byte("projects/bench/databases/(default)/documents/orders/1"))
	document = appendFirestoreFields(document, 2, jsontext.NewDecoder(strings.NewReader(order)))
	return string(appendBytesField(nil, 1, document))
}

// appendFirestoreFields converts the decoder's next object to a map<string, Value> with this field number.
func appendFirestoreFields(dst []byte, number protowire.Number, decoder *jsontext.Decoder) []byte {
	must(decoder.ReadToken())
	for decoder.PeekKind() != '}' {
		key := appendBytesField(nil, 1, []byte(must(decoder.ReadToken()).String()))
		dst = appendBytesField(dst, number, appendBytesField(key, 2, encodeFirestoreValue(decoder)))
	}
	must(decoder.ReadToken())
	return dst
}

func encodeFirestoreValue(decoder *jsontext.Decoder) []byte {
	const booleanValue, integerValue, doubleValue, mapValue, arrayValue, stringValue = 1, 2, 3, 6, 9, 17
	if decoder.PeekKind() == '{' {
		return appendBytesField(nil, mapValue, appendFirestoreFields(nil, 1, decoder))
	}
	switch token := must(decoder.ReadToken()); token.Kind() {
	case '[':
		var values []byte
		for decoder.PeekKind() != ']' {
			values = appendBytesField(values, 1, encodeFirestoreValue(decoder))
		}
		must(decoder.ReadToken())
		return appendBytesField(nil, arrayValue, values)
	case '"':
		return appendBytesField(nil, stringValue, []byte(token.String()))
	case '0':
		if integer, err := strconv.ParseInt(token.String(), 10, 64); err == nil {
			return protowire.AppendVarint(protowire.AppendTag(nil, integerValue, protowire.VarintType), uint64(integer))
		}
		bits := math.Float64bits(must(strconv.ParseFloat(token.String(), 64)))
		return protowire.AppendFixed64(protowire.AppendTag(nil, doubleValue, protowire.Fixed64Type), bits)
	default:
		return protowire.AppendVarint(protowire.AppendTag(nil, booleanValue, protowire.VarintType), protowire.EncodeBool(token.Bool()))
	}
}

func appendBytesField(dst []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(dst, number, protowire.BytesType), value)
}
