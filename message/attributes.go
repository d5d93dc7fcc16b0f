package message

import (
	"slices"
	"sort"
	"strings"
)

// Origin tells where an attribute came from.
type Origin uint8

// The origins. Only a Published key is known to have its original letter case, so the others
// are stored in lower case and match case-insensitively.
const (
	Published Origin = iota // set by the publisher, or by an action
	Header                  // set by the sender, and carried in an HTTP header
	Projected               // derived from the payload, Eventarc's wrapper or the URL
)

// Attribute is one key and its value.
type Attribute struct {
	Key, Value string
	Origin     Origin
}

// Attributes is a list sorted by key, with no key twice. Messages have few
// attributes, so a slice is cheaper to build and to search than a map.
type Attributes []Attribute

// FromMap returns the given keys and values as a publisher's attributes.
func FromMap(values map[string]string) Attributes {
	list := make(Attributes, 0, len(values))
	for key, value := range values {
		list = append(list, Attribute{Key: key, Value: value})
	}
	return list.Normalize()
}

// Normalize sorts a list that was built by appending, in place. Of repeated keys it keeps the last.
func (a Attributes) Normalize() Attributes {
	slices.SortStableFunc(a, func(x, y Attribute) int { return strings.Compare(x.Key, y.Key) })
	kept := a[:0]
	for i, attribute := range a {
		if i+1 == len(a) || a[i+1].Key != attribute.Key {
			kept = append(kept, attribute)
		}
	}
	return kept
}

// Map returns the keys and values.
func (a Attributes) Map() map[string]string {
	values := make(map[string]string, len(a))
	for _, attribute := range a {
		values[attribute.Key] = attribute.Value
	}
	return values
}

// Get returns the value of the exact key, or else of a case-insensitive (not Published) one.
func (a Attributes) Get(key string) (string, bool) { return a.valueAt(a.find(key, false)) }

// GetFold returns the value of the exact key, or else of the bytewise smallest key that
// differs only in case.
func (a Attributes) GetFold(key string) (string, bool) { return a.valueAt(a.IndexFold(key)) }

// Find returns the attribute that Get reads, or with ignoreCase the one that GetFold reads, or nil.
func (a Attributes) Find(key string, ignoreCase bool) *Attribute {
	if i := a.find(key, ignoreCase); i >= 0 {
		return &a[i]
	}
	return nil
}

// IndexFold returns the position of the attribute that GetFold reads, or -1.
func (a Attributes) IndexFold(key string) int { return a.find(key, true) }

// Exact returns the attribute with exactly this key, in logarithmic time.
func (a Attributes) Exact(key string) (Attribute, bool) {
	if i, found := a.search(key); found {
		return a[i], true
	}
	return Attribute{}, false
}

// Set adds the attribute, or replaces the one with exactly its key.
func (a *Attributes) Set(attribute Attribute) {
	if i, found := a.search(attribute.Key); found {
		(*a)[i] = attribute
	} else {
		*a = slices.Insert(*a, i, attribute)
	}
}

// Delete removes the attribute with exactly this key, if there is one.
func (a *Attributes) Delete(key string) {
	if i, found := a.search(key); found {
		*a = slices.Delete(*a, i, i+1)
	}
}

func (a Attributes) search(key string) (int, bool) {
	i := sort.Search(len(a), func(i int) bool { return a[i].Key >= key }) // slices.BinarySearchFunc would copy each attribute
	return i, i < len(a) && a[i].Key == key
}

func (a Attributes) find(key string, foldAll bool) int {
	for i := range a {
		if a[i].Key == key {
			return i
		}
	}
	for i := range a {
		if (foldAll || a[i].Origin != Published) && strings.EqualFold(a[i].Key, key) {
			return i
		}
	}
	return -1
}

func (a Attributes) valueAt(i int) (string, bool) {
	if i < 0 {
		return "", false
	}
	return a[i].Value, true
}
