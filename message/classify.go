package message

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/pushsieve/pushsieve/internal/jsonwalk"
)

// SchemaEncodingAttribute is set by Pub/Sub, to BINARY or JSON, on a topic that has a schema.
const SchemaEncodingAttribute = "googclient_schemaencoding"

const (
	byteOrderMark  = "\uFEFF"
	jsonWhitespace = " \t\r\n"
)

// Classify returns the View of content that needs no decoding: m's payload, or the result of decompressing it.
// Binary content is a [*DecodeError]. A JSON object is recognised by its first byte, without a scan.
func (m *Message) Classify(content []byte) (View, error) {
	if len(content) > 0 && content[0] == '{' {
		return View{Kind: JSON, Bytes: content, Validated: m.Validated}, nil
	}
	if encoding, _ := m.Attributes.Get(SchemaEncodingAttribute); encoding == "BINARY" && !m.IsDecoded {
		return View{}, &DecodeError{
			Cause:  "is Avro or Protobuf, and no decoder is set for it",
			Remedy: "add payloads: [{topic: TOPIC, pubsub_schema: projects/PROJECT/schemas/SCHEMA}]",
		}
	}
	content = bytes.TrimPrefix(content, []byte(byteOrderMark))
	trimmed, mediaType := bytes.Trim(content, jsonWhitespace), m.MediaType()
	switch {
	case len(content) == 0:
		return View{}, nil
	case isShapedAsJSON(trimmed):
		return View{Kind: JSON, Bytes: content, Validated: m.Validated}, nil
	case strings.Contains(mediaType, "protobuf") || strings.Contains(mediaType, "avro") || !IsText(content):
		return View{}, &DecodeError{
			Cause:  "is binary, not JSON or UTF-8 text, and no decoder is set for it",
			Remedy: "add payloads: [{topic: TOPIC, avro: FILE}], or the same with protobuf:, pubsub_schema: or opaque: true",
		}
	case len(trimmed) > 0 && IsJSONMediaType(mediaType):
		return View{Kind: JSON, Bytes: content, Validated: m.Validated}, nil
	}
	return View{Kind: Text, Bytes: content}, nil
}

// MediaType returns the payload's declared media type, in lower case and without parameters, or "".
func (m *Message) MediaType() string {
	contentType, found := m.Attributes.GetFold("ce-datacontenttype")
	if !found {
		contentType, _ = m.Attributes.GetFold("content-type")
	}
	mediaType, _, _ := strings.Cut(contentType, ";")
	mediaType = strings.ToLower(strings.TrimSpace(mediaType))
	if strings.HasPrefix(mediaType, "application/cloudevents") && len(m.Payload()) != len(m.Body) {
		return "" // it describes the event, not the data inside
	}
	return mediaType
}

// IsJSONMediaType reports whether a result of [Message.MediaType] declares JSON.
func IsJSONMediaType(mediaType string) bool {
	return strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
}

// isShapedAsJSON is true for a valid scalar, and for anything that starts as an object or an array does.
// A log line such as "[INFO] started" or "[12:00:01] started" is text.
func isShapedAsJSON(trimmed []byte) bool {
	switch {
	case len(trimmed) == 0:
		return false
	case trimmed[0] == '{':
		return true
	case trimmed[0] != '[':
		return jsonwalk.Check(trimmed) == nil
	}
	elements := bytes.TrimLeft(trimmed[1:], jsonWhitespace)
	if len(elements) == 0 || strings.IndexByte(`{["'`, elements[0]) >= 0 {
		return true
	}
	first := elements
	if end := bytes.IndexAny(elements, ",]"); end >= 0 {
		if first = elements[:end]; elements[end] == ']' && end+1 < len(elements) {
			return false
		}
	}
	return len(first) == 0 || jsonwalk.Check(first) == nil || describeToken(first, 0) != "token"
}

// IsText reports whether content is UTF-8 with no control character but whitespace and a terminal's escape.
func IsText(content []byte) bool {
	for _, b := range content {
		if b < ' ' && (b < '\t' || b > '\r') && b != 0x1b {
			return false
		}
	}
	return utf8.Valid(content)
}
