package fieldset

import (
	"bytes"

	"github.com/pushsieve/pushsieve/internal/jsonwalk"
	"github.com/pushsieve/pushsieve/message"
)

// Remove returns a copy of document without the paths of any of the sets, or an error unless all of document is JSON.
// A key is removed wherever it is repeated, however it is escaped, and under either spelling that names, which may be nil, gives it.
func Remove(document []byte, names *message.FieldNames, sets ...*Set) ([]byte, error) {
	r := remover{document: bytes.TrimPrefix(document, []byte("\uFEFF")), result: make([]byte, 0, len(document))}
	r.cursor.Reset(document)
	r.copiedOffset = r.cursor.Start()
	// The spare capacity holds the sets of the nested values.
	end := r.visitValue(append(make([]*Set, 0, len(sets)+16), sets...), names)
	if err := r.cursor.End(); err != nil {
		return nil, err
	}
	return append(r.result, r.document[r.copiedOffset:end]...), nil
}

// remover validates a document and copies it, in one pass.
type remover struct {
	cursor           jsonwalk.Cursor
	document, result []byte
	copiedOffset     int // the bytes of document before it have been copied or omitted
}

// container is the state of an array or object that is being visited.
type container struct {
	start, offset int // of its opening bracket, and of the end of its last visited entry
	hasKeptEntry  bool
}

// visitValue omits the paths of sets from the current value, and returns the offset of its end.
func (r *remover) visitValue(sets []*Set, names *message.FieldNames) int {
	start := r.cursor.Start()
	parent, spare := container{start: start, offset: start + 1}, sets[len(sets):]
	for key := range r.cursor.Members {
		name, children := names.Find(key), spare
		for _, s := range sets {
			children = appendNonNil(appendNonNil(children, s.findMember(key)), s.anyMember)
			if name.Alias != "" {
				children = appendNonNil(children, s.members[name.Alias])
			}
		}
		r.visitEntry(&parent, children, name.Child)
	}
	for index := range r.cursor.Elements {
		children := spare
		for _, s := range sets {
			children = appendNonNil(appendNonNil(children, s.elements[index]), s.anyElement)
		}
		r.visitEntry(&parent, children, names)
	}
	return start + len(r.cursor.RawFrom(start))
}

// visitEntry visits the current member or element of parent.
func (r *remover) visitEntry(parent *container, sets []*Set, names *message.FieldNames) {
	start := r.cursor.Start()
	for _, s := range sets {
		if s.isRemoved {
			end := start + len(r.cursor.Raw())
			r.omitRange(parent.offset, end) // with its key and the comma before it
			parent.offset = end
			return
		}
	}
	if !parent.hasKeptEntry && parent.offset > parent.start+1 { // it becomes the first entry, so it loses its comma
		r.omitRange(parent.offset, parent.offset+bytes.IndexByte(r.document[parent.offset:], ',')+1)
	}
	if parent.hasKeptEntry = true; len(sets) == 0 {
		parent.offset = start + len(r.cursor.Raw())
	} else {
		parent.offset = r.visitValue(sets, names)
	}
}

func (r *remover) omitRange(start, end int) {
	r.result, r.copiedOffset = append(r.result, r.document[r.copiedOffset:start]...), end
}

func appendNonNil(sets []*Set, s *Set) []*Set {
	if s == nil {
		return sets
	}
	return append(sets, s)
}
