// Package terminal formats text for the commands' output.
package terminal

import (
	"strconv"
	"strings"
	"unicode"
)

// QuoteControlCharacters quotes text that has control characters, which a terminal would interpret.
func QuoteControlCharacters(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}

// FormatCount returns count and noun, which takes an s unless count is 1.
func FormatCount(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(count) + " " + noun + "s"
}
