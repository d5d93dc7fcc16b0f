package jsonwalk

// Validated holds the largest arrays and objects of a document that are known to be valid, so that a Cursor need not
// scan them. They are identified by address, so they match only the same bytes in the same buffer.
type Validated struct {
	containers [8][]byte
}

// minValidatedBytes is the length below which scanning a container again is cheaper than recording it.
const minValidatedBytes = 256

// RecordRaw is Raw, and records the current value and those in its nested objects for [Cursor.TakeValidated].
// It ignores the elements of arrays, which paths seldom select.
func (c *Cursor) RecordRaw() []byte {
	start, isContainer := c.start, c.unread
	for range c.Members {
		if c.unread {
			c.RecordRaw()
		}
	}
	raw := c.RawFrom(start)
	if isContainer {
		c.recorded = c.recorded.Add(raw)
	}
	return raw
}

// TakeValidated returns what RecordRaw has recorded since the last call or Reset, or nil.
func (c *Cursor) TakeValidated() (validated *Validated) {
	validated, c.recorded = c.recorded, nil
	return validated
}

// SkipValidated makes the cursor skip the containers of validated, which may be nil, without scanning them,
// until the next Reset. The document must be all or part of the one in which they were recorded.
func (c *Cursor) SkipValidated(validated *Validated) { c.validated = validated }

// Add returns v with container, a valid array or object, in place of the shortest. It allocates v if it is nil and needed.
func (v *Validated) Add(container []byte) *Validated {
	if len(container) < minValidatedBytes {
		return v
	}
	if v == nil {
		v = new(Validated)
	}
	shortest := &container // it stays so, and nothing is stored, if all others are longer
	for i := range v.containers {
		if len(v.containers[i]) < len(*shortest) {
			shortest = &v.containers[i]
		}
	}
	*shortest = container
	return v
}

// findLength returns the length of the recorded container that src starts with, or 0.
func (v *Validated) findLength(src []byte) int {
	if v == nil {
		return 0
	}
	for _, container := range &v.containers {
		if len(container) > 0 && len(container) <= len(src) && &container[0] == &src[0] {
			return len(container)
		}
	}
	return 0
}
