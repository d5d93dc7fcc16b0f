package jsonwalk

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/segmentio/asm/ascii"
)

// Each scan function takes the offset of a scalar's first byte. It returns the offset of the
// scalar's end and true, or else that of the first invalid or missing byte and false.

// scanString also reports whether the string is ASCII with no escapes.
func scanString(src []byte, offset int) (end int, isValid, isPlain bool) {
	const (
		shortLength = 32                 // up to this, reading 8-byte words is faster than calling vector routines
		eachByte    = 0x0101010101010101 // multiplying a byte by it repeats the byte across a word
	)
	offset++
	for limit := min(offset+shortLength, len(src)-7); offset < limit; offset += 8 {
		// A byte's high bit ends up set if it was set already, or if a subtraction borrowed.
		word := binary.LittleEndian.Uint64(src[offset:])
		special := word | (word - eachByte*' ') | ((word ^ eachByte*'"') - eachByte) | ((word ^ eachByte*'\\') - eachByte)
		if special &= eachByte * 0x80; special != 0 {
			if offset += bits.TrailingZeros64(special) / 8; src[offset] == '"' {
				return offset + 1, true, true
			}
			end, isValid = scanEscapedText(src, offset)
			return end, isValid, false
		}
	}
	// Vector instructions scan a long plain string, such as base64 data, about ten times faster.
	if text, _, found := bytes.Cut(src[offset:], []byte(`"`)); found && bytes.IndexByte(text, '\\') < 0 && ascii.ValidPrint(text) {
		return offset + len(text) + 1, true, true
	}
	end, isValid = scanEscapedText(src, offset)
	return end, isValid, false
}

// scanEscapedText scans the rest of any string, from an offset that is not inside an escape.
func scanEscapedText(src []byte, offset int) (end int, isValid bool) {
	for ; offset < len(src) && src[offset] >= ' '; offset++ {
		switch src[offset] {
		case '"':
			return offset + 1, true
		case '\\':
			switch offset++; getByte(src, offset) {
			case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
			case 'u':
				for range 4 {
					if offset++; !isHexDigit(getByte(src, offset)) {
						return offset, false
					}
				}
			default:
				return offset, false
			}
		}
	}
	if bytes.IndexByte(src[offset:], '"') < 0 { // as when a newline follows a truncated document
		return len(src), false
	}
	return offset, false
}

func scanLiteral(src []byte, offset int, literal string) (end int, isValid bool) {
	for i := range len(literal) {
		if getByte(src, offset+i) != literal[i] {
			return offset + i, false
		}
	}
	return offset + len(literal), true
}

func scanNumber(src []byte, offset int) (end int, isValid bool) {
	if src[offset] == '-' {
		offset++
	}
	if end, isValid = scanDigits(src, offset); isValid && src[offset] == '0' {
		end = offset + 1 // a digit after a leading zero is the next token
	}
	if isValid && getByte(src, end) == '.' {
		end, isValid = scanDigits(src, end+1)
	}
	if b := getByte(src, end); isValid && (b == 'e' || b == 'E') {
		if b = getByte(src, end+1); b == '+' || b == '-' {
			end++
		}
		end, isValid = scanDigits(src, end+1)
	}
	return end, isValid
}

func scanDigits(src []byte, offset int) (end int, isValid bool) {
	end = offset
	for end < len(src) && '0' <= src[end] && src[end] <= '9' {
		end++
	}
	return end, end > offset
}

// getByte returns 0 at the end of src.
func getByte(src []byte, offset int) byte {
	if uint(offset) < uint(len(src)) {
		return src[offset]
	}
	return 0
}

func isHexDigit(b byte) bool {
	return '0' <= b && b <= '9' || 'a' <= b && b <= 'f' || 'A' <= b && b <= 'F'
}
