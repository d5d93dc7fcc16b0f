package message

import (
	"context"
	"errors"
	"sync"

	"github.com/pushsieve/pushsieve/internal/jsonwalk"
)

// View is a payload as rules, schemas and templates read it.
type View struct {
	Kind ViewKind
	// Bytes must not be modified. For JSON it is not validated yet, so that the caller's own parse is
	// the only one: pass that parse's error to [View.WrapSyntaxError].
	Bytes []byte
	// Validated holds parts of Bytes that the caller's parse may skip, or is nil.
	Validated *jsonwalk.Validated
	// Names holds the second spellings of the keys in Bytes. It is nil unless the payload is Protobuf.
	Names *FieldNames
	// Event is set for a structured CloudEvent that is compressed whole, to the message as it would be
	// uncompressed. IsEventKnown is true if a compressed body is known to be one, or not to be.
	// Both are valid even with an error, which is then about the event's data.
	Event        *Message
	IsEventKnown bool
}

// ViewKind is what a [View] holds.
type ViewKind uint8

// The kinds. Only JSON has paths.
const (
	Empty  ViewKind = iota
	JSON            // including Avro and Protobuf, once decoded
	Text            // UTF-8 that is neither labelled nor shaped as JSON
	Opaque          // bytes that the rules declare unreadable; Bytes is nil
)

// FieldNames describes the keys of a JSON object, or of each object in an array.
type FieldNames struct {
	// Fields is indexed by the key as it is written in the JSON.
	Fields map[string]FieldName
	// MapValues is set instead for a map, whose keys are data and have one spelling.
	MapValues *FieldNames
}

// FieldName describes one key.
type FieldName struct {
	Alias string      // the other spelling, or ""
	Child *FieldNames // for the key's value, or nil
}

// Find describes a key of the object. n may be nil.
func (n *FieldNames) Find(key []byte) FieldName {
	switch {
	case n == nil:
		return FieldName{}
	case n.MapValues != nil:
		return FieldName{Child: n.MapValues}
	}
	return n.Fields[string(key)]
}

// Decoder turns a message's payload into its View. An error should be a [*DecodeError].
type Decoder interface {
	Decode(ctx context.Context, m *Message) (View, error)
}

// lazyView is shared by a message and its clones.
type lazyView struct {
	decoder Decoder
	// source is the message when the decoder was set, so an action that edits a label cannot change the result.
	source               Message
	mayBeCompressedEvent bool

	mutex  sync.Mutex
	isDone bool
	view   View
	err    error
}

// SetDecoder makes [Message.View] use decoder, for m and for clones made afterwards, until the payload is
// replaced. It decodes nothing yet. nil removes the decoder and its result. It modifies m.
func (m *Message) SetDecoder(decoder Decoder) {
	if m.lazy = nil; decoder != nil {
		decompressor, ok := decoder.(Decompressor)
		m.lazy = &lazyView{decoder: decoder, source: *m, mayBeCompressedEvent: ok && decompressor.MayBeCompressedEvent(m)}
	}
}

// ShareDecoder gives m the decoder and the View of original, of which m is a clone. It modifies m.
func (m *Message) ShareDecoder(original *Message) { m.lazy = original.lazy }

// View returns the decoded payload. A decoder runs once, on the first call, however many goroutines and
// clones call. With no decoder the result is that of [Message.Classify]. The error is a [*DecodeError],
// or ctx.Err().
func (m *Message) View(ctx context.Context) (View, error) {
	lazy := m.getLazyView()
	if lazy == nil {
		return m.Classify(m.Payload())
	}
	lazy.mutex.Lock()
	defer lazy.mutex.Unlock()
	if !lazy.isDone {
		view, err := lazy.decoder.Decode(ctx, &lazy.source)
		if err != nil && ctx.Err() != nil {
			return View{}, ctx.Err() // not cached: another caller's context may be live
		}
		if _, ok := errors.AsType[*DecodeError](err); err != nil && !ok {
			err = &DecodeError{Cause: "cannot be decoded: " + err.Error()}
		}
		lazy.isDone, lazy.view, lazy.err = true, view, err
	}
	return lazy.view, lazy.err
}

// GetDecoderError returns the error of the decoder if it has run and failed. It decodes nothing.
func (m *Message) GetDecoderError() error {
	lazy := m.getLazyView()
	if lazy == nil {
		return nil
	}
	lazy.mutex.Lock()
	defer lazy.mutex.Unlock()
	return lazy.err
}

// getLazyView returns nil if there is no decoder, or if the payload has been replaced since it was set.
func (m *Message) getLazyView() *lazyView {
	if m.lazy == nil {
		return nil
	}
	current, original := m.Payload(), m.lazy.source.Payload()
	if len(current) != len(original) || len(current) > 0 && &current[0] != &original[0] {
		return nil
	}
	return m.lazy
}
