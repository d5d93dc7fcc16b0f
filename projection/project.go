package projection

import (
	"bytes"
	"slices"
	"strings"

	"github.com/pushsieve/pushsieve/internal/jsonwalk"
	"github.com/pushsieve/pushsieve/message"
)

// Project fills m.Data and the Projected attributes from the other fields, exactly as [Reader.Read]
// does. Existing Projected attributes are recomputed. m gets a newly allocated attribute list.
func Project(m *message.Message) { ProjectEvent(m) }

// ProjectEvent is [Project], and reports whether m.Body is a structured CloudEvent.
func ProjectEvent(m *message.Message) bool {
	r := Reader{senderAttributes: make(message.Attributes, 0, len(m.Attributes))}
	for _, attribute := range m.Attributes {
		if attribute.Origin != message.Projected {
			r.senderAttributes = append(r.senderAttributes, attribute)
		}
	}
	return r.project(m)
}

// project sets m.Data, and m.Attributes to r.senderAttributes plus the projected ones.
func (r *Reader) project(m *message.Message) (isEvent bool) {
	r.senderAttributes = r.senderAttributes.Normalize()
	// The body of a binary event is its data, even if it is another event.
	if m.Shape != message.Binary {
		labelled := classifyMediaType(findContentType(r.senderAttributes)) == classEvent
		isEvent = (labelled || mayContainKey(m.Body, specVersionKey)) && r.walkEvent(m.Body) == nil &&
			r.object.found && (labelled || r.object.hasVersion)
	}
	r.mergeAttributes(m, isEvent)
	return isEvent
}

// projectWalked is project for a body that is already parsed. It returns why the event's data is
// invalid, or "".
func (r *Reader) projectWalked(m *message.Message, isEvent bool) (invalidReason string) {
	r.senderAttributes = r.senderAttributes.Normalize()
	return r.mergeAttributes(m, isEvent)
}

// mergeAttributes combines the sources of attributes, in ascending precedence.
func (r *Reader) mergeAttributes(m *message.Message, isEvent bool) (invalidReason string) {
	if len(m.Body) == 0 {
		m.Body = nil
	}
	m.Data, m.Validated = m.Body, nil

	list := r.merged[:0]
	_, containsEvent := r.senderAttributes.Exact(keySpecVersion)
	switch {
	case isEvent && !r.object.overflowed:
		list = r.appendContext(list, m.Shape)
		m.Data, invalidReason = r.extractEventData(m.Body)
		m.Validated = r.object.validated
	case containsEvent:
		if contentType := findContentType(r.senderAttributes); contentType != "" && !classifyMediaType(contentType).isCloudEvents() {
			list = append(list, newProjected(keyDataContentType, contentType))
		}
	case m.Shape == message.Eventarc:
		list = appendWrapper(list, m.Wrapper)
	}

	topic := getLastSegment(m.Topic)
	if len(list) == 0 && topic == "" {
		list = r.senderAttributes
	} else {
		list = append(list, r.senderAttributes...)
		if topic != "" {
			list = append(list, newProjected(keyTopic, topic))
		}
		r.merged = list
		list = list.Normalize()
	}
	m.Attributes = r.retainAttributes(extractHops(m, list))
	return invalidReason
}

func extractHops(m *message.Message, list message.Attributes) message.Attributes {
	if hops, ok := list.Exact(HopsAttribute); ok {
		m.Hops = max(m.Hops, parseHops(hops.Value))
		list.Delete(HopsAttribute)
	}
	return list
}

// appendContext appends the context of the last parsed event to an empty list. The overflow is
// expanded only for a directly sent event, so that a payload cannot set message attributes.
func (r *Reader) appendContext(list message.Attributes, shape message.Shape) message.Attributes {
	var rest string
	mixedCaseCount := 0
	for _, field := range r.members {
		if !field.isSet() {
			continue
		}
		attribute := newProjected(r.buildContextKey(field.name), r.text.add(field.text))
		if attribute.Key == overflowKey && shape == message.Structured {
			rest = attribute.Value
			continue
		}
		list = append(list, attribute)
		// A name with upper-case letters moves to the front, so that its lower-case form takes precedence.
		if last := len(list) - 1; attribute.Key[len(eventPrefix):] != string(field.name) {
			list[mixedCaseCount], list[last] = list[last], list[mixedCaseCount]
			mixedCaseCount++
		}
	}
	return appendOverflow(list, rest)
}

func (r *Reader) buildContextKey(name []byte) string {
	for _, key := range coreKeys {
		if key[len(eventPrefix):] == string(name) {
			return key
		}
	}
	return addLowercase(&r.text, eventPrefix, name)
}

// extractEventData returns the data of the last parsed event, or the whole body if the data is ambiguous or
// invalid.
func (r *Reader) extractEventData(body []byte) (data []byte, invalidReason string) {
	plain, encoded := r.object.data, r.object.base64
	switch {
	case plain.isSet() && encoded.isSet():
		return body, "data and data_base64 exclude each other"
	case encoded.isSet():
		ok := encoded.kind == jsonwalk.String
		if ok {
			data, _, ok = r.decodeBase64(r.unquoteString(encoded.text))
		}
		if !ok {
			return body, "data_base64 is not base64"
		}
	case plain.kind == jsonwalk.Invalid:
		if !r.findMember("type").isSet() {
			return body, ""
		}
	case plain.kind != jsonwalk.String && plain.kind != jsonwalk.Null, isJSONType(string(r.findMember("datacontenttype").text)):
		data = plain.text
	case plain.kind == jsonwalk.String:
		data = r.unquoteString(plain.text)
	}
	if len(data) == 0 {
		data = []byte{} // not nil, for which Message.Payload would return the whole event
	}
	for _, field := range r.members {
		if field.isSet() && field.kind != jsonwalk.String && isCoreName(string(field.name)) {
			return data, string(field.name) + " must be a string"
		}
	}
	return data, ""
}

// unquoteString unquotes a JSON string that a walk has already checked.
func (r *Reader) unquoteString(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	r.cursor.Reset(quoted)
	return r.cursor.Text()
}

// appendWrapper adds the context of Eventarc's event.
func appendWrapper(list, wrapper message.Attributes) message.Attributes {
	list = slices.Grow(list, len(wrapper)+1)
	for _, attribute := range wrapper {
		// The wrapper's content type describes the envelope, not the message in it.
		if strings.HasPrefix(attribute.Key, eventPrefix) && attribute.Key != keyDataContentType {
			list = append(list, newProjected(attribute.Key, unescapeHeader(attribute.Value)))
		}
	}
	return list
}

func newProjected(key, value string) message.Attribute {
	return message.Attribute{Key: key, Value: value, Origin: message.Projected}
}

func getLastSegment(name string) string {
	name = strings.TrimRight(name, "/")
	return name[strings.LastIndexByte(name, '/')+1:]
}

func isContentType(key string) bool {
	return len(key) == len(keyContentType) && strings.EqualFold(key, keyContentType)
}

// findContentType returns the content-type attribute in whichever case; lower case sorts last, and wins.
func findContentType(list message.Attributes) (contentType string) {
	for i := range list {
		if isContentType(list[i].Key) {
			contentType = list[i].Value
		}
	}
	return contentType
}
