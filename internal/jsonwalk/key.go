package jsonwalk

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"slices"
)

// Key rules out a member by searching for its name as text, many times faster than parsing. Every
// occurrence of the quoted name covers one of the four-byte words sampled a stride apart, so unlike
// that of bytes.Index the cost does not depend on letter frequency.
type Key struct {
	quoted []byte
	words  [1 << wordHashBits]bool
}

const (
	wordSize     = 4
	wordHashBits = 11
)

// NewKey returns the Key for name, which must be two or more ASCII letters.
func NewKey(name string) *Key {
	k := &Key{quoted: []byte(`"` + name + `"`)}
	for i := range k.stride() {
		k.words[hashWord(k.quoted[i:])] = true
	}
	return k
}

func (k *Key) stride() int { return len(k.quoted) - wordSize + 1 }

func hashWord(word []byte) uint32 {
	return binary.LittleEndian.Uint32(word) * 0x9E3779B1 >> (32 - wordHashBits)
}

// MayOccurIn is false only if src is not JSON, or has no member of this name at any depth.
func (k *Key) MayOccurIn(src []byte) bool {
	for i := k.nextSample(src, 0); i >= 0; i = k.nextSample(src, i+k.stride()) {
		for offset := max(i-k.stride()+1, 0); offset <= i; offset++ {
			if src[offset] != '"' || !bytes.HasPrefix(src[offset:], k.quoted) {
				continue
			}
			c := Cursor{src: src, offset: offset + len(k.quoted)}
			if c.consumeByte(':') {
				return true
			}
		}
	}
	escape := bytes.IndexByte(src, '\\')
	return escape >= 0 && k.mayBeEscaped(src[escape:])
}

// nextSample returns the first sampled position from i on that may lie within the key, or -1.
func (k *Key) nextSample(src []byte, i int) int {
	// Unsigned offsets and a clipped slice eliminate the bounds checks.
	stride, src := uint(k.stride()), slices.Clip(src)
	for offset := uint(i); offset < uint(len(src)) && offset+wordSize <= uint(len(src)); offset += stride {
		if k.words[hashWord(src[offset:offset+wordSize:offset+wordSize])] {
			return int(offset)
		}
	}
	return -1
}

// mayBeEscaped looks for one of the name's letters written as \u00XX.
func (k *Key) mayBeEscaped(src []byte) bool {
	name := k.quoted[1 : len(k.quoted)-1]
	for {
		_, rest, found := bytes.Cut(src, []byte(`\u00`))
		if !found || len(rest) < 2 {
			return false
		}
		var letter [1]byte
		if _, err := hex.Decode(letter[:], rest[:2]); err == nil && bytes.IndexByte(name, letter[0]) >= 0 {
			return true
		}
		src = rest
	}
}
