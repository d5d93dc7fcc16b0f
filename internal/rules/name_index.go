package rules

import (
	"maps"
	"slices"
	"strings"
)

// nameIndex is a list of routes or targets, sorted by name. It takes a quarter of a map's memory.
type nameIndex[T named] []T

type named interface{ getName() string }

func (r *Route) getName() string  { return r.Name }
func (t *Target) getName() string { return t.Name }

func newNameIndex[T named](byName map[string]T) nameIndex[T] {
	index := slices.AppendSeq(make([]T, 0, len(byName)), maps.Values(byName))
	slices.SortFunc(index, func(a, b T) int { return strings.Compare(a.getName(), b.getName()) })
	return index
}

// find returns nil if there is no item of this name.
func (x nameIndex[T]) find(name string) (item T) {
	if i, isFound := slices.BinarySearchFunc(x, name, func(item T, name string) int { return strings.Compare(item.getName(), name) }); isFound {
		return x[i]
	}
	return item
}
