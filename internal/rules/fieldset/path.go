// Package fieldset removes a set of paths from a JSON document, and leaves every other byte as it was.
package fieldset

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// Set is a tree of paths. The zero Set is empty. Once built, it is safe for concurrent use.
type Set struct {
	isRemoved             bool
	members               map[string]*Set
	keyLengths            uint64 // has bit len(key)%64 set for each key of members
	elements              map[int]*Set
	anyMember, anyElement *Set
}

// stepPattern matches .name, .*, .[any key], ."any key", [index] and [*], the steps of a SQL path with wildcards.
var stepPattern = regexp.MustCompile(`^(?:\.([^\s.\[\]"'*{},]+)|\.\[((?:[^\]]|\]\])+)\]|\."((?:[^"]|"")+)"|\[(\d{1,9})\]|(\.\*|\[\*\]))`)

var errInvalidPath = errors.New("this is not a path inside the payload")

// Add adds a path such as data.items[*].cost.
func (s *Set) Add(path string) error {
	rest, found := strings.CutPrefix(path, "data")
	if !found || rest == "" {
		return errInvalidPath
	}
	for rest != "" {
		step := stepPattern.FindStringSubmatch(rest)
		switch {
		case step == nil:
			return errInvalidPath
		case step[5] == ".*":
			s = getOrCreate(&s.anyMember)
		case step[5] == "[*]":
			s = getOrCreate(&s.anyElement)
		case step[4] != "":
			index, _ := strconv.Atoi(step[4])
			s = getOrInsert(&s.elements, index)
		default:
			s = s.addMember(step[1] + strings.ReplaceAll(step[2], "]]", "]") + strings.ReplaceAll(step[3], `""`, `"`))
		}
		rest = rest[len(step[0]):]
	}
	s.isRemoved = true
	return nil
}

// NewMembers returns the set of these top-level keys.
func NewMembers(keys ...string) *Set {
	s := new(Set)
	for _, key := range keys {
		s.addMember(key).isRemoved = true
	}
	return s
}

// Nest returns the set of s's paths under a top-level key.
func (s *Set) Nest(key string) *Set {
	parent := new(Set)
	*parent.addMember(key) = *s
	return parent
}

func (s *Set) addMember(key string) *Set {
	s.keyLengths |= 1 << (len(key) % 64)
	return getOrInsert(&s.members, key)
}

// findMember returns the set under key, or nil. It rules out most keys by their length, which is cheaper than a map lookup.
func (s *Set) findMember(key []byte) *Set {
	if s.keyLengths&(1<<(len(key)%64)) == 0 {
		return nil
	}
	return s.members[string(key)]
}

func getOrCreate(child **Set) *Set {
	if *child == nil {
		*child = new(Set)
	}
	return *child
}

func getOrInsert[K comparable](children *map[K]*Set, key K) *Set {
	if *children == nil {
		*children = map[K]*Set{}
	}
	if (*children)[key] == nil {
		(*children)[key] = new(Set)
	}
	return (*children)[key]
}
