package payload

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json/jsontext"
	"fmt"
	"math"
	"slices"

	"github.com/pushsieve/pushsieve/internal/jsonwalk"
	"github.com/pushsieve/pushsieve/message"
)

// output is the JSON that a transcoder writes. Transcoders stream into it instead of building a tree of
// values, which can take a hundred times the payload's size. It keeps the first error; after one, its
// content is meaningless.
type output struct {
	ctx    context.Context
	schema *Schema
	bytes  []byte
	err    error
	depth  int
	field  *Field // the one being decoded, for errors

	// starts holds the offsets of the outermost open containers, and validated the largest closed ones.
	starts    [8]int
	validated *jsonwalk.Validated
}

// minSpareBytes is what ensureSpace leaves beyond the request, for one number and its punctuation.
const minSpareBytes = 64

func (o *output) fail(err error) {
	if o.err == nil {
		o.err = err
	}
}

// failMismatch records that the payload does not fit the schema. Its arguments must not come from the payload.
func (o *output) failMismatch(format string, arguments ...any) {
	if o.err != nil {
		return
	}
	cause := "is not valid " + o.schema.getFormatName() + " for its schema: " + fmt.Sprintf(format, arguments...)
	if o.field != nil {
		cause += ", in field " + o.field.Name
	}
	o.err = &message.DecodeError{Cause: cause, Remedy: "check that payloads: names the schema that the publisher uses"}
}

// ensureSpace grows the buffer by byteCount bytes if needed, and reports whether decoding may continue.
func (o *output) ensureSpace(byteCount int) bool {
	if cap(o.bytes)-len(o.bytes) < byteCount+minSpareBytes && o.err == nil {
		o.grow(len(o.bytes) + byteCount)
	}
	return o.err == nil
}

func (o *output) grow(requiredBytes int) {
	if requiredBytes > maxDecodedBytes {
		o.fail(errTooLarge)
		return
	}
	capacity := min(max(requiredBytes, 2*cap(o.bytes)), maxDecodedBytes) + minSpareBytes
	if o.fail(reserveMemory(o.ctx, max(capacity-cap(o.bytes), 0))); o.err == nil {
		o.bytes, o.validated = append(make([]byte, 0, capacity), o.bytes...), nil // it refers to the old buffer
	}
}

func (o *output) writeRaw(text string) {
	if o.ensureSpace(len(text)) {
		o.bytes = append(o.bytes, text...)
	}
}

// open starts an object or an array, and reports whether decoding may continue.
func (o *output) open(bracket byte) bool {
	if o.depth < len(o.starts) {
		o.starts[o.depth] = len(o.bytes)
	}
	o.bytes = append(o.bytes, bracket)
	if o.depth++; o.depth > maxDepth {
		o.fail(errTooDeep)
	}
	return o.ensureSpace(0)
}

func (o *output) close(bracket byte) {
	o.depth--
	o.bytes = append(o.bytes, bracket)
	if o.ensureSpace(0) && o.depth < len(o.starts) {
		o.validated = o.validated.Add(o.bytes[o.starts[o.depth]:])
	}
}

// startEntry writes the comma that an element or a member needs, and reports whether decoding may continue.
func (o *output) startEntry() bool { return o.startMember("") }

// startField is startEntry, and writes the field's key.
func (o *output) startField(field *Field) bool {
	o.field = field
	return o.startMember(field.jsonKey)
}

func (o *output) startMember(jsonKey string) bool {
	if !o.ensureSpace(len(jsonKey)) {
		return false
	}
	if last := o.bytes[len(o.bytes)-1]; last != '{' && last != '[' {
		o.bytes = append(o.bytes, ',')
	}
	o.bytes = append(o.bytes, jsonKey...)
	return true
}

func (o *output) writeString(text []byte) {
	// Escaping can multiply the length by 6, so the exact length is computed if that might not fit.
	length := 6*len(text) + 2
	if cap(o.bytes)-len(o.bytes) < length+minSpareBytes {
		length = measureQuoted(text)
	}
	if o.ensureSpace(length) {
		var err error
		if o.bytes, err = jsontext.AppendQuote(o.bytes, text); err != nil {
			o.failMismatch("a string is not UTF-8")
		}
	}
}

// measureQuoted returns the length of UTF-8 text as a JSON string.
func measureQuoted(text []byte) int {
	length := len(text) + 2
	for _, b := range text {
		switch {
		case b == '"' || b == '\\' || b < ' ' && bytes.IndexByte([]byte("\b\t\n\f\r"), b) >= 0:
			length++
		case b < ' ':
			length += len(`\u0000`) - 1
		}
	}
	return length
}

func (o *output) writeBase64(content []byte) {
	if o.ensureSpace(base64.StdEncoding.EncodedLen(len(content))) {
		o.bytes = append(base64.StdEncoding.AppendEncode(append(o.bytes, '"'), content), '"')
	}
}

// writeFloat writes the shortest number that gives the same float of bitSize, so a 32-bit 0.1 equals 0.1 in a rule.
func (o *output) writeFloat(f float64, bitSize int) {
	switch {
	case math.IsNaN(f):
		o.writeRaw(`"NaN"`)
	case math.IsInf(f, 1):
		o.writeRaw(`"Infinity"`)
	case math.IsInf(f, -1):
		o.writeRaw(`"-Infinity"`)
	default:
		o.bytes = jsontext.AppendFloat(o.bytes, f, bitSize)
	}
}

// quoteFrom puts quotes around the number or boolean that was written at offset start.
func (o *output) quoteFrom(start int) {
	if o.err == nil && o.bytes[start] != '"' {
		o.bytes = append(slices.Insert(o.bytes, start, '"'), '"')
	}
}
