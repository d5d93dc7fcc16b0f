package message

import "context"

// Decompressor is a [Decoder] that reads compressed payloads.
type Decompressor interface {
	Decoder
	// MayBeCompressedEvent reports whether m's body is compressed, and could be a structured CloudEvent. It decodes nothing.
	MayBeCompressedEvent(m *Message) bool
}

// MayBeCompressedEvent reports whether m may be a structured CloudEvent that is compressed whole. The context of
// such an event is not in m.Attributes, but in those of [Message.DecompressEvent]'s result.
func (m *Message) MayBeCompressedEvent() bool {
	return m.lazy != nil && m.lazy.mayBeCompressedEvent && m.getLazyView() != nil
}

// DecompressEvent decodes the payload, and returns [View.Event], which may be nil. It returns the
// error of [Message.View] only if the body could not be searched for an event.
func (m *Message) DecompressEvent(ctx context.Context) (*Message, error) {
	view, err := m.View(ctx)
	if view.IsEventKnown {
		return view.Event, nil
	}
	return nil, err
}
