// Package messagefile reads the message files that the commands take: push
// envelopes, pulled Pub/Sub messages and structured CloudEvents, as one value, an
// array or one a line, pretty-printed or not.
package messagefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"unicode/utf8"

	"github.com/pushsieve/pushsieve/internal/jsonwalk"
	"github.com/pushsieve/pushsieve/message"
	"github.com/pushsieve/pushsieve/projection"
)

// Entry is one message of a file. It is valid until the next iteration.
type Entry struct {
	Message *message.Message
	// Line is where the value starts, from 1.
	Line int
	// Raw is the value as written.
	Raw []byte
}

// Read yields the messages of a file as they arrive, in memory that depends only
// on the largest of them. A bad value yields an error that starts with name:line
// and quotes nothing from the file, and reading goes on with the next value.
func Read(name string, in io.Reader) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		p := parser{name: name, source: newSource(in)}
		p.readEntries(yield)
	}
}

// ReadOne returns the message of a file that holds exactly one. It shares nothing with src.
func ReadOne(name string, src []byte) (m *message.Message, _ error) {
	p := parser{name: name, source: newSource(bytes.NewReader(src))}
	p.source.readAll()
	for entry, err := range p.readEntries {
		if err != nil {
			return nil, err
		}
		if m != nil {
			return nil, fmt.Errorf("%s:%d: expected one message, but a second starts here", name, entry.Line)
		}
		m = entry.Message
	}
	if m == nil {
		return nil, fmt.Errorf("%s: expected one message, but found none", name)
	}
	return m, nil
}

// maxValueSize is well above the largest message, however it is written.
const maxValueSize = 64 << 20

var (
	errNoObject  = errors.New("not a message: expected a JSON object")
	errInvalid   = errors.New("invalid JSON")
	errNotUTF8   = errors.New("not UTF-8: save the file as UTF-8")
	errTruncated = errors.New("the JSON that starts here ends too soon")
	errTooLarge  = fmt.Errorf("one value is larger than %d MiB", maxValueSize>>20)
)

// parser splits a source into JSON values, and iterates over top-level arrays.
type parser struct {
	name   string
	source source
	// arrayLine is where the array being read starts, or 0 outside one.
	arrayLine int

	cursor   jsonwalk.Cursor
	lastSize int
	reader   projection.Reader
	entry    Entry
}

func (p *parser) readEntries(yield func(*Entry, error) bool) {
	for p.seekValue() {
		if !yield(p.readValue()) {
			return
		}
	}
	if !errors.Is(p.source.err, io.EOF) {
		yield(nil, p.wrapError(p.source.line, p.source.err))
	} else if p.arrayLine > 0 {
		yield(nil, p.wrapError(p.arrayLine, errors.New("the array that starts here is never closed")))
	}
}

// seekValue moves to the start of the next value, and reports whether there is one.
func (p *parser) seekValue() bool {
	for s := &p.source; s.skipSpace(); s.advance(1) {
		switch c := s.unread[0]; {
		case c == '[' && p.arrayLine == 0:
			p.arrayLine = s.line
		case c == ']' && p.arrayLine > 0:
			p.arrayLine = 0
		case c != ',' || p.arrayLine == 0:
			return true
		}
	}
	return false
}

func (p *parser) readValue() (*Entry, error) {
	s, e := &p.source, &p.entry
	e.Line = s.line
	if s.unread[0] != '{' && p.arrayLine == 0 {
		p.skipBadValue(0)
		return nil, p.wrapError(e.Line, errNoObject)
	}

	// Most values are one line, and parsing that line avoids a separate pass to find the value's end.
	var err error
	if e.Raw = bytes.TrimRight(s.peekLine(), ", \t\r"); bytes.HasSuffix(e.Raw, []byte("}")) && utf8.Valid(e.Raw) {
		if e.Message, err = p.reader.ReadValue(e.Raw); err == nil {
			s.advanceInLine(len(e.Raw))
			return e, nil
		}
	}

	if e.Raw, err = p.scanValue(); err != nil {
		return nil, p.recoverFromSyntaxError(err)
	}
	s.advance(len(e.Raw))
	if !utf8.Valid(e.Raw) {
		return nil, p.wrapError(e.Line+countValidLines(e.Raw), errNotUTF8)
	}
	if e.Message, err = p.reader.ReadValue(e.Raw); err != nil {
		return nil, p.wrapError(e.Line, err)
	}
	return e, nil
}

// countValidLines returns the number of lines in text before the first that is not UTF-8.
func countValidLines(text []byte) (lineCount int) {
	for line := range bytes.Lines(text) {
		if !utf8.Valid(line) {
			break
		}
		lineCount++
	}
	return lineCount
}

// scanValue returns the JSON value at the start of the unread input. Its window doubles, so the work
// is linear in the value's size however much input follows.
func (p *parser) scanValue() ([]byte, error) {
	s := &p.source
	for size := max(2*p.lastSize, 512); ; {
		window := s.unread[:min(size, len(s.unread))]
		p.cursor.Reset(window)
		if raw := skipEnvelope(&p.cursor); raw != nil {
			p.lastSize = min(len(raw), bufferSize)
			return raw, nil
		}
		err := p.cursor.End()
		switch syntax, _ := errors.AsType[*jsonwalk.SyntaxError](err); {
		case syntax == nil || !syntax.Truncated:
			return nil, err
		case len(window) >= maxValueSize:
			return nil, errTooLarge
		case len(window) < len(s.unread):
			size = min(2*size, maxValueSize)
		case !s.readMore():
			return nil, err
		}
	}
}

// skipEnvelope is Cursor.Raw for a value that is mostly message.data. The cursor skips that string
// much faster when it iterates over the enclosing object.
func skipEnvelope(c *jsonwalk.Cursor) []byte {
	start := c.Start()
	for key := range c.Members {
		if string(key) == "message" {
			c.Members(nil)
		}
	}
	return c.RawFrom(start)
}

// recoverFromSyntaxError skips an invalid JSON value, and returns err with its line number.
func (p *parser) recoverFromSyntaxError(err error) error {
	line, offset := p.source.line, 0
	if syntax, ok := errors.AsType[*jsonwalk.SyntaxError](err); ok {
		offset, err = syntax.Offset, errInvalid
		if syntax.Truncated {
			offset, err = 0, errTruncated
		} else if character, width := utf8.DecodeRune(p.source.unread[offset:]); character == utf8.RuneError && width == 1 {
			err = errNotUTF8 // such as a typographic quote or a no-break space
		}
	}
	// An error after the skipped lines means that the value was truncated.
	if failed, within := p.skipBadValue(offset); within {
		line = failed
	} else {
		err = errTruncated
	}
	return p.wrapError(line, err)
}

// skipBadValue moves to the next line that can start a value: one that is indented no further than the
// current line and does not start with a closing bracket. It returns the line of the byte at offset,
// and whether that byte was skipped.
func (p *parser) skipBadValue(offset int) (line int, skipped bool) {
	s := &p.source
	line = s.line + bytes.Count(s.unread[:min(offset, len(s.unread))], newline)
	if p.arrayLine == s.line {
		p.arrayLine = 0 // the closing bracket is skipped with the rest of the line
	}
	for indent := s.indent; s.skipLine() && s.skipSpace(); {
		closes := s.unread[0] == '}' || s.unread[0] == ']' && p.arrayLine == 0
		if s.indent <= indent && !closes {
			return line, line < s.line
		}
	}
	return line, true
}

func (p *parser) wrapError(line int, err error) error {
	return fmt.Errorf("%s:%d: %w", p.name, line, err)
}
