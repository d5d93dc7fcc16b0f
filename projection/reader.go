package projection

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/pushsieve/pushsieve/internal/jsonwalk"
	"github.com/pushsieve/pushsieve/message"
)

// Reader reads requests, reusing its memory from one to the next. The zero value
// is ready. A Reader is for one goroutine at a time and must not be copied.
type Reader struct {
	// The results of parsing the last JSON object.
	cursor   jsonwalk.Cursor
	members  []member
	object   object
	envelope envelope

	// The message being read: its sender's attributes, and those with the projected ones.
	senderAttributes, merged message.Attributes
	text                     textArena

	// Storage that the returned messages reference.
	messages      []message.Message
	retained      message.Attributes
	retainedCount int
	payloads      []byte
}

// Read returns the one message of a request, or the events of a batch. header has
// canonical keys, as net/http makes them; topic is the name from the URL, or "".
//
// The messages, with their byte slices and attribute lists, are valid until the
// next Read or Release and while body is unchanged. Their strings are valid for
// ever. Any error is an [*Error].
func (r *Reader) Read(header http.Header, body []byte, topic string) ([]message.Message, error) {
	r.reset()
	info := classifyHeaders(header)
	base := message.Message{Body: body, Topic: toValidUTF8(topic), Hops: info.hops}

	var readErr *Error
	switch {
	case info.unwrapped:
		r.readUnwrapped(r.appendMessage(base), header, info)
	case info.encoding != "" && (info.mediaClass.isCloudEvents() || info.binary && getFirstValue(header, "Ce-Type") == messagePublished):
		readErr = newError("Content-Encoding is not supported on a structured CloudEvent, a batch or Eventarc's envelope: send it uncompressed")
	case info.mediaClass == classBatch:
		readErr = r.readBatch(base)
	case info.mediaClass == classEvent:
		readErr = r.readLabelledEvent(base, header, info)
	case info.binary:
		readErr = r.readBinary(r.appendMessage(base), header, info)
	default:
		readErr = r.readUnlabelled(r.appendMessage(base), header, info)
	}
	if readErr != nil {
		return nil, readErr
	}
	return r.messages, nil
}

func (r *Reader) reset() {
	r.messages, r.retained, r.retainedCount, r.payloads = r.messages[:0], r.retained[:0], 0, r.payloads[:0]
}

// appendMessage starts a new message as a copy of base.
func (r *Reader) appendMessage(base message.Message) *message.Message {
	r.text.reset()
	r.senderAttributes = r.senderAttributes[:0]
	r.messages = append(r.messages, base)
	return &r.messages[len(r.messages)-1]
}

func (r *Reader) readUnwrapped(m *message.Message, header http.Header, info headerInfo) {
	m.Shape = message.Unwrapped
	m.ID, m.Time = getFirstValue(header, headerMessageID), getFirstValue(header, headerPublishTime)
	m.OrderingKey, m.Subscription = getFirstValue(header, headerOrderingKey), getFirstValue(header, headerSubscription)
	if m.OrderingKey == "" {
		m.OrderingKey = getFirstValue(header, emulatorOrderingKey)
	}
	r.addUnwrappedHeaders(header, info)
	r.project(m)
}

// readUnlabelled reads a request whose shape only the body determines.
func (r *Reader) readUnlabelled(m *message.Message, header http.Header, info headerInfo) *Error {
	if info.encoding != "" {
		info.mediaClass = classOther // the content type describes the decompressed bytes
	}
	isJSON := false
	if info.mediaClass == classJSON || mayContainKey(m.Body, messageKey) || mayContainKey(m.Body, specVersionKey) {
		switch err := r.walkEventOrEnvelope(m.Body); {
		case err == nil:
			isJSON = true
		case r.envelope.found:
			return newJSONError("push envelope", err)
		case info.mediaClass == classJSON:
			return newJSONError("the body is labelled JSON", err)
		}
	}

	switch {
	case isJSON && r.object.hasVersion:
		base := *m
		if readErr := r.readStructured(m); readErr == nil || info.mediaClass == classJSON {
			return readErr
		}
		// With no JSON content type this may be unwrapped push, which Pub/Sub would redeliver after a
		// rejection.
		*m = base
		r.readBare(m, header, info, r.walkEvent(m.Body) == nil)
	case isJSON && r.isEnvelope() && !r.wouldLoseMembers():
		return r.readPush(m)
	default:
		if r.readBare(m, header, info, false); isJSON {
			m.Validated = r.object.validated
		}
	}
	return nil
}

func (r *Reader) readBare(m *message.Message, header http.Header, info headerInfo, containsEvent bool) {
	m.Shape, r.senderAttributes = message.Bare, r.senderAttributes[:0]
	r.addEventHeaders(header, info)
	r.projectWalked(m, containsEvent)
}

func (r *Reader) readBinary(m *message.Message, header http.Header, info headerInfo) *Error {
	m.Shape = message.Binary
	m.Wrapper = r.addEventHeaders(header, info)
	r.project(m)
	return r.finishEvent(m)
}

func (r *Reader) readLabelledEvent(base message.Message, header http.Header, info headerInfo) *Error {
	readErr := r.readEvent(r.appendMessage(base))
	if readErr != nil && info.binary {
		// The ce-* headers may be a valid binary event whose data is an invalid structured one.
		if r.reset(); r.readBinary(r.appendMessage(base), header, info) == nil {
			return nil
		}
	}
	return readErr
}

func (r *Reader) readEvent(m *message.Message) *Error {
	if err := r.walkEvent(m.Body); err != nil {
		return newJSONError("CloudEvent", err)
	}
	return r.readStructured(m)
}

// readStructured fills m from the last parsed event.
func (r *Reader) readStructured(m *message.Message) *Error {
	switch {
	case !r.object.found:
		return newError("CloudEvent: not a JSON object")
	case !r.object.hasVersion:
		return newError("CloudEvent: specversion is missing")
	case r.object.overflowed:
		return newLimitError("the CloudEvent", maxAttributes, "attributes")
	}
	m.Shape = message.Structured
	r.senderAttributes = append(r.senderAttributes[:0], message.Attribute{Key: keyContentType, Value: mediaStructured, Origin: message.Header})
	if invalidReason := r.projectWalked(m, true); invalidReason != "" {
		return newError("CloudEvent: %s", invalidReason)
	}
	return r.finishEvent(m)
}

// finishEvent validates a directly sent event, and unwraps it if it is Eventarc's wrapper.
func (r *Reader) finishEvent(m *message.Message) *Error {
	context := extractContext(m.Attributes)
	if err := validateLeniently(m.Attributes); err != nil {
		return newError("CloudEvent: %v", err)
	}
	m.ID = context.id
	if context.time != "" {
		m.Time, _ = normalizeTime(context.time)
	}
	if context.eventType != messagePublished {
		return nil
	}
	if isJSON := r.walkEventOrEnvelope(m.Data) == nil; !isJSON || !r.isEnvelope() {
		return nil
	}

	r.merged = r.merged[:0]
	if envelopeType := r.findMember(keyEnvelopeType); envelopeType.kind == jsonwalk.String {
		r.merged = append(r.merged, message.Attribute{Key: keyEnvelopeType, Value: r.text.add(envelopeType.text), Origin: message.Header})
	}
	for _, attribute := range m.Attributes {
		if strings.HasPrefix(attribute.Key, eventPrefix) && attribute.Key != keyDataContentType {
			attribute.Value = encodeHeaderValue(attribute, m.Wrapper)
		} else if attribute.Key != keyContentType {
			continue
		}
		attribute.Origin = message.Header
		r.merged = append(r.merged, attribute)
	}
	m.Shape, m.Wrapper, m.Original = message.Eventarc, r.retainAttributes(r.merged), m.Body
	if name, ok := strings.CutPrefix(context.source, pubSubSource); ok && m.Topic == "" && strings.Contains(name, "/topics/") {
		m.Topic = unescapeHeader(name)
	}
	return r.readPush(m)
}

func (r *Reader) readBatch(base message.Message) *Error {
	var (
		batch   jsonwalk.Cursor
		readErr *Error
	)
	batch.Reset(base.Body)
	isArray := batch.Kind() == jsonwalk.Array
	for i := range batch.Elements {
		if i == maxBatchEvents {
			readErr = newLimitError("the batch", maxBatchEvents, "events")
			break
		}
		start := batch.Start()
		r.walkObject(&batch, false)
		if base.Body = batch.RawFrom(start); base.Body == nil {
			readErr = newJSONError(fmt.Sprintf("batch index %d", i), batch.End())
			break
		}
		if readErr = r.readStructured(r.appendMessage(base)); readErr != nil {
			readErr.Cause = fmt.Sprintf("batch index %d: %s", i, readErr.Cause)
			break
		}
		if r.retainedCount > maxBatchAttributes {
			readErr = newLimitError("the batch", maxBatchAttributes, "attributes")
			break
		}
	}
	if readErr != nil {
		return readErr
	}
	if err := batch.End(); err != nil {
		return newJSONError("CloudEvents batch", err)
	}
	if !isArray {
		return newError("CloudEvents batch: not a JSON array")
	}
	return nil
}
