package jsonpath

import (
	"github.com/pushsieve/pushsieve/internal/jsonwalk"
	"github.com/pushsieve/pushsieve/message"
)

// Value is the value at a path. It is valid until its Reader reads another document.
type Value struct {
	Kind jsonwalk.Kind
	// Bytes is the content of a string, and the source text of any other value.
	Bytes []byte
	// Names holds the second spellings of the keys inside an object or array, or is nil.
	Names *message.FieldNames
	text  string
	order int // the visit order, from 1
}

// Text returns a copy of Bytes, made once.
func (v *Value) Text() string {
	if v.text == "" {
		v.text = string(v.Bytes)
	}
	return v.text
}

// Reader holds the values of one document at a time. The zero value is ready, and reusing one
// avoids allocations. It is not safe for concurrent use.
type Reader struct {
	cursor     jsonwalk.Cursor
	paths      *Paths
	values     []Value // by slot
	found      []int
	visitCount int
}

// Read extracts paths from document. After an error no path is found.
func (r *Reader) Read(document []byte, paths *Paths) error {
	return r.ReadView(message.View{Bytes: document}, paths)
}

// ReadView is Read for a payload, in which a path may use either spelling of a key.
func (r *Reader) ReadView(view message.View, paths *Paths) error {
	r.start(view.Bytes, paths)
	r.cursor.SkipValidated(view.Validated)
	r.extract(&paths.root, view.Names)
	err := r.cursor.End()
	if err != nil {
		r.clearValues()
	}
	return err
}

// Reset makes r hold no document, so that none of paths is found.
func (r *Reader) Reset(paths *Paths) { r.start(nil, paths) }

// IsActive reports whether r has been used since its last Release.
func (r *Reader) IsActive() bool { return r.paths != nil }

// Each takes the elements of a valid array as documents, one at a time, and
// calls visit on each until it returns false.
func (r *Reader) Each(array []byte, names *message.FieldNames, paths *Paths, visit func(index int) bool) {
	r.start(array, paths)
	for index := range r.cursor.Elements {
		r.clearValues()
		if r.extract(&paths.root, names); !visit(index) {
			break
		}
	}
	r.Release()
}

// Count returns the number of elements in a valid array.
func Count(array []byte) int {
	var cursor jsonwalk.Cursor
	cursor.Reset(array)
	count := 0
	for range cursor.Elements {
		count++
	}
	return count
}

// Find returns the value at one of the paths that were read, or nil.
func (r *Reader) Find(path []Step) *Value {
	n, value := &r.paths.root, &r.values[0]
	if value.order == 0 {
		return nil
	}
	for _, step := range path {
		n = n.findChild(step)
		// A value visited before its parent belongs to an earlier duplicate of the parent's key.
		if r.values[n.slot].order < value.order {
			return nil
		}
		value = &r.values[n.slot]
	}
	return value
}

// Found lists the slots of all paths for which Find may have a value.
func (r *Reader) Found() []int { return r.found }

// Release drops the reference to the document.
func (r *Reader) Release() {
	r.clearValues()
	r.cursor.Release()
	r.paths = nil
}

func (r *Reader) start(document []byte, paths *Paths) {
	r.clearValues()
	if r.paths = paths; len(r.values) <= paths.lastSlot {
		r.values = make([]Value, paths.lastSlot+1)
	}
	r.cursor.Reset(document)
}

func (r *Reader) clearValues() {
	for _, slot := range r.found {
		r.values[slot] = Value{}
	}
	r.found, r.visitCount = r.found[:0], 0
}

func (r *Reader) extract(n *node, names *message.FieldNames) {
	value := &r.values[n.slot]
	if value.order == 0 {
		r.found = append(r.found, n.slot)
	}
	r.visitCount++
	value.Kind, value.text, value.order = r.cursor.Kind(), "", r.visitCount
	if value.Kind < jsonwalk.Array {
		value.Bytes = r.cursor.Text()
		return
	}
	start := r.cursor.Start()
	value.Names = names
	if n.members != nil {
		for key := range r.cursor.Members {
			if names != nil {
				r.extractAliased(n, key, names.Find(key))
			} else if child := findMember(n, key); child != nil {
				r.extract(child, nil)
			}
		}
	}
	if n.byIndex != nil {
		for index := range r.cursor.Elements {
			if child := n.byIndex[index]; child != nil {
				r.extract(child, names)
			}
		}
	}
	value.Bytes = r.cursor.RawFrom(start)
}

// extractAliased extracts the current member of parent under each spelling that a path uses.
func (r *Reader) extractAliased(parent *node, key []byte, name message.FieldName) {
	start := r.cursor
	if child := findMember(parent, key); child != nil {
		r.extract(child, name.Child)
	}
	if child := findMember(parent, name.Alias); child != nil && name.Alias != "" {
		r.cursor = start
		r.extract(child, name.Child)
	}
}
