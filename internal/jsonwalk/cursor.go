// Package jsonwalk reads a JSON document in one pass, without copying it.
//
// A Cursor iterates over the arrays and objects that its caller enters, and validates the ones that it
// skips. Duplicate keys and invalid UTF-8 are accepted. Errors give an offset and do not quote the input.
package jsonwalk

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"unicode/utf8"
)

// MaxDepth is the maximum nesting depth of arrays and objects.
const MaxDepth = 1000

// ErrTooDeep is the error for a document nested beyond MaxDepth.
var ErrTooDeep = fmt.Errorf("JSON is nested more than %d deep", MaxDepth)

// SyntaxError gives the byte offset of the first invalid token. Truncated means that the input ended
// inside a value.
type SyntaxError struct {
	Offset    int
	Truncated bool
}

func (e *SyntaxError) Error() string {
	if e.Truncated {
		return fmt.Sprintf("JSON ends too soon, after %d bytes", e.Offset)
	}
	return fmt.Sprintf("invalid JSON at byte %d", e.Offset)
}

// Kind is the type of a JSON value.
type Kind uint8

// The kinds. After an error, every value is Invalid.
const (
	Invalid Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

var kindByFirstByte = [256]Kind{
	'n': Null, 't': Bool, 'f': Bool, '"': String, '[': Array, '{': Object, '-': Number,
	'0': Number, '1': Number, '2': Number, '3': Number, '4': Number,
	'5': Number, '6': Number, '7': Number, '8': Number, '9': Number,
}

var literalByFirstByte = [...]string{'n': "null", 't': "true", 'f': "false"}

// Cursor points at one value of a document at a time. Skipped values are still validated, so results
// are provisional until End returns nil. The zero value is ready for Reset. A Cursor is not safe for
// concurrent use.
type Cursor struct {
	src           []byte
	start, offset int // offsets of the current value and of the first unconsumed byte
	depth         int
	err           error
	kind          Kind
	unread        bool // the value is an array or object that has not been consumed
	plain         bool // the value is an ASCII string with no escapes

	validated, recorded *Validated // from an earlier cursor, and for a later one
}

// Reset puts the cursor on the top value of src, after any byte order mark.
func (c *Cursor) Reset(src []byte) {
	*c = Cursor{src: bytes.TrimPrefix(src, []byte("\uFEFF"))}
	c.expectValue()
}

// Release drops the reference to the document, so that a pooled cursor does not retain it.
func (c *Cursor) Release() { *c = Cursor{} }

// Kind returns the kind of the current value.
func (c *Cursor) Kind() Kind { return c.kind }

// Text returns the content of a string, or the source text of any other scalar. It aliases the
// document unless the string has escapes or invalid UTF-8.
func (c *Cursor) Text() []byte {
	raw := c.src[c.start:c.offset]
	if c.kind != String {
		return raw
	}
	if c.plain {
		return raw[1 : len(raw)-1]
	}
	return unquote(raw)
}

func unquote(raw []byte) []byte {
	content := raw[1 : len(raw)-1]
	if bytes.IndexByte(content, '\\') < 0 && utf8.Valid(content) {
		return content
	}
	// The only possible error is invalid UTF-8, which AppendUnquote replaces with U+FFFD.
	unquoted, _ := jsontext.AppendUnquote(make([]byte, 0, len(content)), raw)
	return unquoted
}

// Raw consumes the current value and returns its source text. It must be called before Members or
// Elements on that value.
func (c *Cursor) Raw() []byte { return c.RawFrom(c.start) }

// Start returns the offset of the current value, for RawFrom.
func (c *Cursor) Start() int { return c.start }

// RawFrom is Raw for the value at offset start, which may have been iterated since.
func (c *Cursor) RawFrom(start int) []byte {
	c.skipValue()
	if c.err != nil {
		return nil
	}
	return c.src[start:c.offset]
}

// Members, in a range loop, puts the cursor on each value of the current object
// and yields its key. Anything but an object has no members.
func (c *Cursor) Members(yield func(key []byte) bool) {
	if c.kind != Object || !c.unread {
		return
	}
	for more := c.enterContainer('}'); more; more = c.nextEntry('}') {
		if c.peekByte() != '"' {
			c.failAtOffset()
			return
		}
		start, isValid, isPlain := c.offset, false, false
		if c.offset, isValid, isPlain = scanString(c.src, start); !isValid {
			c.failAtToken(start)
			return
		}
		key := c.src[start+1 : c.offset-1]
		if !isPlain && yield != nil {
			key = unquote(c.src[start:c.offset])
		}
		if !c.consumeByte(':') {
			c.failAtOffset()
		}
		if c.expectValue() && yield != nil && !yield(key) {
			yield = nil
		}
	}
}

// Elements, in a range loop, puts the cursor on each value of the current array
// and yields its index. Anything but an array has no elements.
func (c *Cursor) Elements(yield func(index int) bool) {
	if c.kind != Array || !c.unread {
		return
	}
	for i, more := 0, c.enterContainer(']'); more; i, more = i+1, c.nextEntry(']') {
		if c.expectValue() && yield != nil && !yield(i) {
			yield = nil
		}
	}
}

// End consumes the top-level value and returns the document's first error, if any.
func (c *Cursor) End() error {
	c.skipValue()
	if c.peekByte(); c.offset < len(c.src) {
		c.failAtOffset()
	}
	return c.err
}

// Check returns nil if src is one JSON value.
func Check(src []byte) error {
	var c Cursor
	c.Reset(src)
	return c.End()
}

func (c *Cursor) skipValue() {
	if c.unread {
		c.skipContainer()
	}
}

func (c *Cursor) skipContainer() {
	if length := c.validated.findLength(c.src[c.offset:]); length > 0 {
		c.offset, c.unread = c.offset+length, false
	} else if c.kind == Object {
		c.Members(nil)
	} else {
		c.Elements(nil)
	}
}

// enterContainer consumes the opening bracket and reports whether the container has entries.
func (c *Cursor) enterContainer(closingBracket byte) bool {
	c.unread = false
	if c.offset++; c.depth == MaxDepth {
		c.abort(ErrTooDeep)
		return false
	}
	if c.consumeByte(closingBracket) {
		return false
	}
	c.depth++
	return true
}

// nextEntry consumes the rest of one entry and reports whether another follows.
func (c *Cursor) nextEntry(closingBracket byte) bool {
	if c.skipValue(); c.consumeByte(',') {
		return true
	}
	if c.depth--; !c.consumeByte(closingBracket) {
		c.failAtOffset()
	}
	return false
}

// expectValue moves to the next value, and consumes it if it is a scalar.
func (c *Cursor) expectValue() bool {
	first := c.peekByte()
	start, isValid := c.offset, true
	c.kind, c.start, c.unread = kindByFirstByte[first], start, false
	switch c.kind {
	case String:
		c.offset, isValid, c.plain = scanString(c.src, start)
	case Number:
		c.offset, isValid = scanNumber(c.src, start)
	case Array, Object:
		c.unread = true // consumed later, since the caller may iterate over it
	case Null, Bool:
		c.offset, isValid = scanLiteral(c.src, start, literalByFirstByte[first])
	case Invalid:
		isValid = false
	}
	if !isValid {
		c.failAtToken(start)
	}
	return isValid
}

// peekByte skips whitespace and returns the next byte, or 0 at the end of the input.
func (c *Cursor) peekByte() byte {
	for {
		if b := getByte(c.src, c.offset); b > ' ' || b != ' ' && b != '\n' && b != '\r' && b != '\t' {
			return b
		}
		c.offset++
	}
}

func (c *Cursor) consumeByte(punctuation byte) bool {
	if c.peekByte() != punctuation {
		return false
	}
	c.offset++
	return true
}

func (c *Cursor) failAtOffset() { c.failAtToken(c.offset) }

// failAtToken records an error in the token at offset start, which is valid up to c.offset.
func (c *Cursor) failAtToken(start int) {
	if c.err == nil {
		c.abort(&SyntaxError{Offset: start, Truncated: c.offset == len(c.src)})
	}
}

// abort records err and empties the input, so that every later step fails.
func (c *Cursor) abort(err error) { *c = Cursor{err: err} }
