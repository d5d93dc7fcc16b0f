package outbound

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pushsieve/pushsieve/internal/admission"
	"github.com/pushsieve/pushsieve/internal/jsonwalk"
	"github.com/pushsieve/pushsieve/internal/rules/fieldset"
	"github.com/pushsieve/pushsieve/message"
	"github.com/pushsieve/pushsieve/projection"
)

var (
	errNotJSON        = errors.New("the payload is text or opaque, so remove_fields cannot show that it is free of the fields")
	errAmbiguousEvent = errors.New("the payload is an invalid or encoded CloudEvent whose data is itself encoded, so remove_fields cannot reach its fields")

	eventDataMembers    = fieldset.NewMembers("data", "data_base64")
	eventTypeMember     = fieldset.NewMembers("datacontenttype")
	eventEncodingMember = fieldset.NewMembers("contentencoding")
	specVersionKey      = jsonwalk.NewKey("specversion")
)

// removeFields returns a copy of m whose payload is its JSON view without the fields. It fails unless it can read the whole payload.
func removeFields(ctx context.Context, m *message.Message, fields *fieldset.Set) (*message.Message, error) {
	view, err := m.View(ctx)
	if err != nil {
		return nil, err
	}
	if view.Kind != message.JSON && view.Kind != message.Empty {
		return nil, errNotJSON
	}
	if view.Event != nil {
		m, view.Event = cloneUncompressed(m, view.Event), nil
	}
	isInsideEvent, isConverted := !bytes.Equal(m.Payload(), m.Body), !bytes.Equal(m.Payload(), view.Bytes)
	byteCount := len(view.Bytes)
	if isInsideEvent {
		byteCount += len(view.Bytes) + len(m.Body)
	}
	if err := reserveMemory(ctx, byteCount); err != nil {
		return nil, err
	}
	if view.Kind == message.JSON {
		if view.Bytes, err = removeFromView(m, view, fields); err != nil {
			return nil, err
		}
	}

	out := cloneWithBody(m, view.Bytes)
	if isInsideEvent {
		if err := embedInEvent(out, m.Body, isConverted); err != nil {
			return nil, err
		}
		view.Bytes = out.Data
		admission.Unreserve(ctx, byteCount-len(out.Body))
	} else {
		if isConverted {
			labelAsJSON(out)
		}
		refreshProjectedAttributes(out)
	}
	out.SetDecoder(fixedView(view)) // templates still read either spelling of a Protobuf field
	return out, nil
}

// cloneUncompressed returns m, which an action may have edited, with the body and the context of its decompressed event.
func cloneUncompressed(m, event *message.Message) *message.Message {
	out := cloneWithBody(m, event.Body)
	out.Data, out.Attributes = event.Data, slices.DeleteFunc(out.Attributes, isProjectedContext)
	if contentType, _ := m.Attributes.GetFold(jsonContent.Key); strings.HasPrefix(strings.ToLower(contentType), mediaEventPrefix) {
		removeEncodingLabels(out)
	} else {
		labelAsJSON(out)
	}
	eventContext := slices.DeleteFunc(slices.Clone(event.Attributes), func(a message.Attribute) bool { return !isProjectedContext(a) })
	out.Attributes = append(eventContext, out.Attributes...).Normalize()
	return out
}

func removeEncodingLabels(m *message.Message) {
	m.Attributes = slices.DeleteFunc(m.Attributes, func(a message.Attribute) bool { return projection.IsEncodingLabel(a.Key) })
}

// removeFromView also removes the fields from the data of a payload that rules do not read as an event,
// because it is invalid or is a binary event's data, but that a receiver may.
func removeFromView(m *message.Message, view message.View, fields *fieldset.Set) ([]byte, error) {
	sets := []*fieldset.Set{fields}
	if isEvent, hasEncodedData := inspectEvent(m, view.Bytes); isEvent && hasEncodedData {
		return nil, errAmbiguousEvent
	} else if isEvent {
		sets = append(sets, fields.Nest("data"))
	}
	document, err := fieldset.Remove(view.Bytes, view.Names, sets...)
	if err != nil {
		return nil, view.WrapSyntaxError(err)
	}
	return document, nil
}

func inspectEvent(m *message.Message, document []byte) (isEvent, hasEncodedData bool) {
	isEvent = strings.HasPrefix(m.MediaType(), mediaEventPrefix)
	if !isEvent && !specVersionKey.MayOccurIn(document) {
		return false, false
	}
	var cursor jsonwalk.Cursor
	cursor.Reset(document)
	for key := range cursor.Members {
		isEvent = isEvent || string(key) == "specversion"
		hasEncodedData = hasEncodedData || string(key) == "data_base64" && cursor.Kind() != jsonwalk.Null ||
			string(key) == "data" && cursor.Kind() == jsonwalk.String
	}
	return isEvent, hasEncodedData
}

// embedInEvent sets m.Body to the structured event with m.Data in place of every data member that it had.
func embedInEvent(m *message.Message, event []byte, isConverted bool) error {
	data, members, suffix := m.Data, []*fieldset.Set{eventDataMembers}, `,"data":`
	dataType, hasDataType := m.Attributes.Exact(keyDataContentType)
	if len(data) > 0 && hasDataType && (isConverted || !strings.Contains(dataType.Value, "json")) {
		members, suffix, dataType.Value = append(members, eventTypeMember), `,"datacontenttype":"`+mediaJSON+`"`+suffix, mediaJSON
		m.Attributes.Set(dataType)
	}
	if isConverted {
		members = append(members, eventEncodingMember)
		removeEncodingLabels(m)
	}
	body, err := fieldset.Remove(event, nil, members...)
	if err != nil {
		return err
	}
	if m.Body, m.Data = body, []byte{}; len(data) > 0 {
		head := bytes.TrimSpace(body[:len(body)-len("}")])
		if len(head) == len("{") {
			suffix = suffix[len(","):]
		}
		m.Body = slices.Concat(head, []byte(suffix), data, []byte("}"))
		m.Data = m.Body[len(head)+len(suffix) : len(m.Body)-len("}")]
	}
	return nil
}

// refreshProjectedAttributes drops or updates the attributes that came from a removed field, as those of an event with no data member do.
func refreshProjectedAttributes(m *message.Message) {
	if !slices.ContainsFunc(m.Attributes, isProjectedContext) {
		return
	}
	fresh := *m
	projection.Project(&fresh)
	kept := m.Attributes[:0]
	for _, a := range m.Attributes {
		if !isProjectedContext(a) {
			kept = append(kept, a)
		} else if current, found := fresh.Attributes.Exact(a.Key); found {
			kept = append(kept, current)
		}
	}
	m.Attributes = kept
}

func isProjectedContext(a message.Attribute) bool {
	return a.Origin == message.Projected && strings.HasPrefix(a.Key, "ce-")
}

// fixedView is a decoder whose result is already known.
type fixedView message.View

func (v fixedView) Decode(context.Context, *message.Message) (message.View, error) {
	return message.View(v), nil
}
