package payload

import (
	"context"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/pushsieve/pushsieve/internal/jsonstring"
	"github.com/pushsieve/pushsieve/message"
)

// Schema is a compiled Avro or Protobuf schema. It is immutable, and safe for concurrent use.
type Schema struct {
	// Root is the type of the decoded payload.
	Root *Type

	isAvro bool
	// messageTypes resolves the type URL of a google.protobuf.Any.
	messageTypes map[string]*Type
	// quotesInt64 writes 64-bit integers as strings, as Protobuf's standard JSON form does.
	quotesInt64 bool
}

// Kind is the type of a decoded value, whichever format declared it.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	Boolean
	Integer // a JSON number
	Float   // a JSON number, or the string NaN, Infinity or -Infinity
	Decimal // a JSON number
	String
	Bytes   // a string, in base64
	Enum    // one of Symbols, or a value that a later schema adds
	Record  // an object with Fields
	Map     // an object with any keys, whose values are of type Element
	Array   // of Element
	Union   // one of Branches
	Dynamic // any JSON value, as for google.protobuf.Struct
)

var kindNames = [...]string{"null", "a boolean", "an integer", "a number", "a decimal", "a string", "bytes", "an enum", "a record", "a map", "an array", "a union", "any value"}

func (k Kind) String() string { return kindNames[k] }

// Type describes a decoded value. Types may form cycles.
type Type struct {
	Kind     Kind
	Fields   []Field
	Element  *Type
	Branches []*Type
	Symbols  []string

	name         string         // Avro's tag in a union, or the full name of a Protobuf message
	fieldIndexes map[string]int // by either spelling
	bitSize      int            // of an Integer or a Float

	// Avro
	isFixed, isUUID bool
	size, scale     int
	isZeroSize      bool // a value is encoded in no bytes

	// Protobuf. A message of a well-known type has both Fields and the Kind of its JSON form.
	wireKind       protoreflect.Kind
	wellKnown      wellKnownType
	numberIndexes  map[protoreflect.FieldNumber]int
	oneofCount     int
	symbolByNumber map[int32]string
	names          *message.FieldNames
}

// Field is one field of a record.
type Field struct {
	// Name is the key in the decoded JSON. Alias is the other spelling that rules may use, or "".
	Name, Alias string
	Type        *Type

	jsonKey    string // "Name":
	isRequired bool
	// getAvroDefault returns the default in the binary encoding. It is nil if there is no default.
	getAvroDefault func() ([]byte, error)
	// zeroJSON is the value of an absent Protobuf field, or "" if the field is then left out.
	zeroJSON    string
	oneofNumber int // from 1, or 0 outside a oneof
}

// FindField returns the field of a record that has this name in either spelling, or nil.
func (t *Type) FindField(name string) *Field {
	if i, found := t.fieldIndexes[name]; found {
		return &t.Fields[i]
	}
	return nil
}

func (t *Type) addField(field Field) {
	if t.fieldIndexes == nil {
		t.fieldIndexes = map[string]int{}
	}
	t.fieldIndexes[field.Name] = len(t.Fields)
	field.jsonKey = jsonstring.Quote(field.Name) + ":"
	t.Fields = append(t.Fields, field)
}

// encoding is how a value of a schema is serialized.
type encoding uint8

const (
	binaryEncoding encoding = iota
	jsonEncoding
	// testEncoding is JSON from a rules file's test: a field may be left out, but not misspelt.
	testEncoding
)

func (s *Schema) getFormatName() string {
	if s.isAvro {
		return "Avro"
	}
	return "Protobuf"
}

func (s *Schema) decode(ctx context.Context, content []byte, encoding encoding) (message.View, error) {
	out := &output{ctx: ctx, schema: s}
	out.grow(min(2*len(content)+minSpareBytes*4, maxDecodedBytes))
	switch {
	case encoding != binaryEncoding:
		normalizeJSON(out, content, encoding == testEncoding)
	case s.isAvro:
		transcodeAvro(out, s.Root, content)
	default:
		transcodeProtobuf(out, content)
	}
	if len(out.bytes) > maxDecodedBytes {
		out.fail(errTooLarge)
	}
	if out.err != nil {
		return message.View{}, out.err
	}
	return message.View{Kind: message.JSON, Bytes: out.bytes, Validated: out.validated, Names: s.Root.names}, nil
}
