package messagefile

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const bufferSize, doublingThreshold = 256 << 10, 16 << 10

var (
	newline       = []byte("\n")
	byteOrderMark = []byte("\uFEFF")
)

// source is a buffered reader that tracks the line number.
type source struct {
	in     io.Reader
	err    error // the error that ended reading, or io.EOF
	buffer []byte
	unread []byte // the unconsumed part of buffer

	line      int
	indent    int  // the width of this line's leading space
	lineStart bool // only leading whitespace of this line has been consumed
}

func newSource(in io.Reader) source {
	reader := bufio.NewReader(in)
	s := source{in: reader, line: 1, lineStart: true}
	// Windows PowerShell writes UTF-16, with a mark that starts with a byte UTF-8 never uses.
	if first, err := reader.Peek(1); err != nil {
		s.err = err
	} else if first[0] >= 0xFE {
		s.in = transform.NewReader(reader, unicode.BOMOverride(transform.Nop))
	}
	return s
}

// readAll buffers the whole input, which is then never moved or overwritten.
func (s *source) readAll() {
	if s.unread, s.err = io.ReadAll(s.in); s.err == nil {
		s.err = io.EOF
	}
}

// readMore extends unread, and reports whether it grew. Up to 16 KiB, one read is enough, so that
// input from a pipe is processed immediately. Above that, unread is doubled, because the caller
// rescans it.
func (s *source) readMore() bool {
	if s.err != nil {
		return false
	}
	buffered, minRead := len(s.unread), 1
	if buffered > doublingThreshold {
		minRead = buffered
	}
	if size := max(buffered+minRead, bufferSize); size > len(s.buffer) {
		s.buffer = make([]byte, size)
	}
	copy(s.buffer, s.unread)
	end := buffered
	for end < buffered+minRead && s.err == nil {
		var n int
		n, s.err = s.in.Read(s.buffer[end:])
		end += n
	}
	s.unread = s.buffer[:end]
	return end > buffered
}

// skipSpace reports whether anything follows. A byte order mark counts as space
// anywhere, since files get concatenated.
func (s *source) skipSpace() bool {
	for len(s.unread) > 0 || s.readMore() {
		width := 1
		switch s.unread[0] {
		case '\n':
			s.line, s.indent, s.lineStart = s.line+1, 0, true
		case ' ', '\t', '\r':
			if s.lineStart {
				s.indent++
			}
		case byteOrderMark[0]:
			if width = len(byteOrderMark); len(s.unread) < width && s.readMore() {
				continue
			}
			if !bytes.HasPrefix(s.unread, byteOrderMark) {
				return true
			}
		default:
			return true
		}
		s.unread = s.unread[width:]
	}
	return false
}

// skipLine moves to the end of this line, and reports whether it has one.
func (s *source) skipLine() bool {
	for {
		if end := bytes.IndexByte(s.unread, '\n'); end >= 0 {
			s.advanceInLine(end)
			return true
		}
		if s.unread = nil; !s.readMore() {
			return false
		}
	}
}

// peekLine returns the current line if it is unconsumed and fully buffered. It reads the rest of a long one.
func (s *source) peekLine() []byte {
	if !s.lineStart {
		return nil
	}
	for {
		end := bytes.IndexByte(s.unread, '\n')
		if end >= 0 || len(s.unread) <= doublingThreshold || len(s.unread) >= maxValueSize/2 || !s.readMore() {
			return s.unread[:max(end, 0)]
		}
	}
}

func (s *source) advance(n int) {
	s.line += bytes.Count(s.unread[:n], newline)
	s.advanceInLine(n)
}

func (s *source) advanceInLine(n int) { s.unread, s.lineStart = s.unread[n:], false }
