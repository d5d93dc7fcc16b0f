// Package lazyregexp keeps the compilation of a package-level regexp out of start-up, for features that most runs do not use.
package lazyregexp

import (
	"regexp"
	"sync"
)

// Regexp is compiled on first use. It is safe for concurrent use.
type Regexp struct{ Get func() *regexp.Regexp }

// New returns a Regexp whose Get panics if pattern is invalid.
func New(pattern string) Regexp {
	return Regexp{sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })}
}
