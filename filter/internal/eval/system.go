package eval

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pushsieve/pushsieve/filter/internal/casefold"
	"github.com/pushsieve/pushsieve/filter/internal/syntax"
	"github.com/pushsieve/pushsieve/filter/internal/value"
	"github.com/pushsieve/pushsieve/message"
)

// messageField is a part of a message, other than an attribute, that a sys. property reads.
type messageField uint8

const (
	noField messageField = iota
	idField
	timeField
	orderingKeyField
	sizeField
	deliveryCountField
)

// SystemDefinition defines a sys. property. Its source is field, or else the first of
// Attributes that the message has.
type SystemDefinition struct {
	Name         string
	kind         value.Kind
	field        messageField
	Attributes   []string
	Settable     bool
	Correlatable bool // a correlation filter may name it
	// alias is the other name of a sequence number, whose absence is an error.
	alias string
}

var sequenceAttributes = []string{"sequence", "ce-sequence"}

var systemDefinitions = []SystemDefinition{
	{Name: "MessageId", kind: value.KindText, field: idField, Settable: true, Correlatable: true},
	{Name: "CorrelationId", kind: value.KindText, Attributes: []string{"ce-correlationid"}, Settable: true, Correlatable: true},
	{Name: "Label", kind: value.KindText, Attributes: []string{"ce-subject"}, Settable: true, Correlatable: true},
	{Name: "To", kind: value.KindText, Settable: true, Correlatable: true},
	{Name: "ReplyTo", kind: value.KindText, Settable: true, Correlatable: true},
	{Name: "ReplyToSessionId", kind: value.KindText, Settable: true, Correlatable: true},
	{Name: "SessionId", kind: value.KindText, field: orderingKeyField, Attributes: []string{"ce-partitionkey"}, Settable: true, Correlatable: true},
	{Name: "ContentType", kind: value.KindText, Attributes: []string{"ce-datacontenttype", "content-type"}, Settable: true, Correlatable: true},
	{Name: "PartitionKey", kind: value.KindText, field: orderingKeyField, Attributes: []string{"ce-partitionkey"}, Settable: true},
	{Name: "ViaPartitionKey", kind: value.KindText},
	{Name: "DeadLetterSource", kind: value.KindText},
	{Name: "SequenceNumber", kind: value.KindInt, Attributes: sequenceAttributes, alias: "EnqueuedSequenceNumber"},
	{Name: "EnqueuedSequenceNumber", kind: value.KindInt, Attributes: sequenceAttributes, alias: "SequenceNumber"},
	{Name: "DeliveryCount", kind: value.KindInt, field: deliveryCountField},
	{Name: "Size", kind: value.KindInt, field: sizeField},
	{Name: "EnqueuedTimeUtc", kind: value.KindTime, field: timeField},
	{Name: "ExpiresAtUtc", kind: value.KindTime, Attributes: []string{"ce-expirytime"}},
	{Name: "LockedUntilUtc", kind: value.KindTime},
	{Name: "ScheduledEnqueueTimeUtc", kind: value.KindTime, Settable: true},
	{Name: "TimeToLive", kind: value.KindDuration, Settable: true},
	{Name: "LockToken", kind: value.KindGUID},
	{Name: "State", kind: value.KindString},
	{Name: "ForcePersistence", kind: value.KindBool},
}

// FindSystemDefinition returns the property with the given name, in any case, or nil.
func FindSystemDefinition(name string) *SystemDefinition {
	for i := range systemDefinitions {
		if strings.EqualFold(systemDefinitions[i].Name, name) {
			return &systemDefinitions[i]
		}
	}
	return nil
}

// ListSystemNames returns the names of the properties that include accepts, separated by commas.
func ListSystemNames(include func(*SystemDefinition) bool) string {
	var names []string
	for i := range systemDefinitions {
		if include(&systemDefinitions[i]) {
			names = append(names, systemDefinitions[i].Name)
		}
	}
	return strings.Join(names, ", ")
}

// WithMapping returns the definition with its source overridden by sys, if sys names it.
func (d *SystemDefinition) WithMapping(sys map[string]string) *SystemDefinition {
	if len(sys) == 0 {
		return d
	}
	keys := slices.Sorted(maps.Keys(sys))
	for _, name := range []string{d.Name, cmp.Or(d.alias, d.Name)} {
		for _, key := range keys {
			if bare, _ := casefold.CutPrefix(key, "sys."); strings.EqualFold(bare, name) {
				definition := *d
				definition.field, definition.Attributes = noField, []string{sys[key]}
				return &definition
			}
		}
	}
	return d
}

// HasSource reports whether any field or attribute supplies the property.
func (d *SystemDefinition) HasSource() bool { return d.field != noField || len(d.Attributes) > 0 }

func (d *SystemDefinition) read(ev *Evaluation) value.Value {
	switch d.field {
	case sizeField:
		return value.Int(int64(len(ev.Message.Payload())))
	case deliveryCountField:
		return value.Int(1) // so that a redelivery gets the same verdict
	}
	v := d.readText(ev)
	switch {
	case v.Kind == value.KindError:
		return v
	case !v.IsMissing():
		v = value.ParseAs(d.kind, v.Text)
	case d.kind == value.KindText:
		v = value.Null()
	}
	if d.alias != "" && v.Kind != value.KindInt {
		return value.Error(fmt.Sprintf("the message has no integer sequence number in attribute %s", strings.Join(d.Attributes, " or ")))
	}
	return v
}

func (d *SystemDefinition) readText(ev *Evaluation) value.Value {
	if s := d.getField(ev.Message); s != nil && *s != "" {
		return value.Text(*s)
	}
	for _, key := range d.Attributes {
		if v := ev.getAttribute(key, true); !v.IsMissing() {
			return v
		}
	}
	return value.Value{}
}

func (d *SystemDefinition) getField(m *message.Message) *string {
	switch d.field {
	case idField:
		return &m.ID
	case timeField:
		return &m.Time
	case orderingKeyField:
		return &m.OrderingKey
	default:
		return nil
	}
}

// SystemProperty reads a sys. property.
type SystemProperty struct {
	syntax.Span
	*SystemDefinition
}

// Eval implements [Operand].
func (o *SystemProperty) Eval(ev *Evaluation) value.Value { return ev.recordRead(o.Span, o.read(ev)) }
