package projection

import (
	"github.com/pushsieve/pushsieve/internal/jsonwalk"
)

// member is one member of a JSON object. text is the content of a string, and the source text of any
// other value.
type member struct {
	name, text []byte
	kind       jsonwalk.Kind
}

// object holds the parse results other than the ordinary members.
type object struct {
	found      bool // the document is an object
	hasVersion bool
	overflowed bool // it has more than maxAttributes members
	// data and base64 are the two members that can hold an event's data; text is their source text.
	data, base64 member
	dataMembers  int
	validated    *jsonwalk.Validated
}

func (r *Reader) walkEvent(src []byte) error           { return r.walkDocument(src, false) }
func (r *Reader) walkEventOrEnvelope(src []byte) error { return r.walkDocument(src, true) }

// walkDocument parses src in one pass as a CloudEvent and, if envelopes is true, as a push envelope.
// It collects the members that either needs, and validates the rest.
func (r *Reader) walkDocument(src []byte, envelopes bool) error {
	r.cursor.Reset(src)
	r.walkObject(&r.cursor, envelopes)
	err := r.cursor.End()
	if err == nil && r.object.hasVersion && r.envelope.kind != jsonwalk.Invalid {
		return r.walkEvent(src) // message was an extension after all
	}
	return err
}

// walkObject is walkDocument for the value under c. If envelopes is true, c must be r.cursor.
func (r *Reader) walkObject(c *jsonwalk.Cursor, envelopes bool) {
	r.members, r.object, r.envelope = r.members[:0], object{found: c.Kind() == jsonwalk.Object}, envelope{}
	for name := range c.Members {
		switch string(name) {
		case "data":
			r.object.data = member{kind: c.Kind(), text: c.RecordRaw()}
			r.object.dataMembers++
			continue
		case "data_base64":
			r.object.base64 = member{kind: c.Kind(), text: c.Raw()}
			r.object.dataMembers++
			continue
		case "specversion":
			r.object.hasVersion = c.Kind() != jsonwalk.Null
		case "message":
			if envelopes {
				r.walkMessage()
				continue
			}
		}
		if len(r.members) == maxAttributes {
			r.object.overflowed = true
		} else if kind := c.Kind(); kind == jsonwalk.String {
			r.members = append(r.members, member{name, c.Text(), kind})
		} else {
			r.members = append(r.members, member{name, c.RecordRaw(), kind})
		}
	}
	r.object.validated = c.TakeValidated()
}

// findMember returns the last ordinary member of that name that is not null.
func (r *Reader) findMember(name string) member {
	for i := len(r.members) - 1; i >= 0; i-- {
		if string(r.members[i].name) == name && r.members[i].kind != jsonwalk.Null {
			return r.members[i]
		}
	}
	return member{}
}

func (m member) isSet() bool { return m.kind != jsonwalk.Invalid && m.kind != jsonwalk.Null }
