package payload

import (
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// protobufTranscoder converts one message in Protobuf's binary encoding to JSON. The occurrences of a
// field may be anywhere in a message, so each message is indexed before it is written.
type protobufTranscoder struct {
	*output
	// lists and occurrences are stacks, with a frame for each message in progress.
	lists        []occurrenceList
	occurrences  []occurrence
	mergedBytes  int
	messageCount int
}

// occurrenceList holds indexes in occurrences, and 0 for none. The list of a oneof has its set field's list in first.
type occurrenceList struct{ first, last int32 }

// occurrence is the offset of a tag in its message.
type occurrence struct{ offset, next int32 }

// frame is an indexed message.
type frame struct {
	content                  []byte
	listBase, occurrenceBase int
}

const (
	occurrenceBytes = 8
	// maxMergedBytes limits the copying for singular message fields that occur more than once.
	maxMergedBytes = 2 * maxDecodedBytes
)

func transcodeProtobuf(out *output, content []byte) {
	p := protobufTranscoder{output: out, lists: make([]occurrenceList, 1, 64), occurrences: make([]occurrence, 1, 64)}
	p.transcodeMessage(out.schema.Root, content)
}

func (p *protobufTranscoder) transcodeMessage(t *Type, content []byte) {
	f := p.pushFrame(t, content)
	defer p.popFrame(f)
	switch {
	case p.err != nil:
	case t.wellKnown != notWellKnown:
		p.transcodeWellKnown(t, f)
	case p.open('{'):
		p.transcodeFields(t, f)
		p.close('}')
	}
}

func (p *protobufTranscoder) transcodeFields(t *Type, f frame) {
	for i := 0; i < len(t.Fields) && p.err == nil; i++ {
		field := &t.Fields[i]
		if isPresent := p.lists[f.listBase+i].first != 0; !isPresent && field.isRequired {
			p.field = field
			p.failMismatch("a required value is missing")
		} else if (isPresent || field.zeroJSON != "") && p.startField(field) {
			p.transcodeField(t, f, i)
		}
	}
}

// pushFrame indexes the known fields of a message.
func (p *protobufTranscoder) pushFrame(t *Type, content []byte) frame {
	f := frame{content, len(p.lists), len(p.occurrences)}
	p.lists = append(p.lists, make([]occurrenceList, len(t.Fields)+t.oneofCount)...)
	if p.messageCount++; p.messageCount%1024 == 0 {
		p.fail(p.ctx.Err())
	}
	for offset := 0; offset < len(content) && p.err == nil; {
		number, _, length := protowire.ConsumeField(content[offset:])
		if length < 0 {
			p.failMismatch("a tag is invalid, or a declared length exceeds the %d bytes that remain", len(content)-offset)
		} else if i, isKnown := t.numberIndexes[number]; isKnown {
			p.addOccurrence(t, f, i, offset)
		}
		offset += length
	}
	return f
}

func (p *protobufTranscoder) popFrame(f frame) {
	p.lists, p.occurrences = p.lists[:f.listBase], p.occurrences[:f.occurrenceBase]
}

func (p *protobufTranscoder) addOccurrence(t *Type, f frame, fieldIndex, offset int) {
	field, listIndex := &t.Fields[fieldIndex], int32(f.listBase+fieldIndex)
	if field.oneofNumber > 0 { // the last member of a oneof wins
		oneof := &p.lists[f.listBase+len(t.Fields)+field.oneofNumber-1]
		if oneof.first != listIndex {
			p.lists[oneof.first], oneof.first = occurrenceList{}, listIndex
		}
	}
	if capacity := cap(p.occurrences); len(p.occurrences) == capacity {
		if p.fail(reserveMemory(p.ctx, capacity*occurrenceBytes)); p.err != nil {
			return
		}
		p.occurrences = append(make([]occurrence, 0, 2*capacity), p.occurrences...)
	}
	list, index := &p.lists[listIndex], int32(len(p.occurrences))
	p.occurrences = append(p.occurrences, occurrence{offset: int32(offset)})
	if list.first == 0 {
		list.first = index
	} else {
		p.occurrences[list.last].next = index
	}
	list.last = index
}

// readOccurrence returns a value's wire type, and its bytes without any length prefix.
func (p *protobufTranscoder) readOccurrence(f frame, index int32) (protowire.Type, []byte) {
	content := f.content[p.occurrences[index].offset:]
	number, wireType, tagLength := protowire.ConsumeTag(content)
	switch content = content[tagLength:]; wireType {
	case protowire.BytesType:
		content, _ = protowire.ConsumeBytes(content) // pushFrame has checked every length
	case protowire.StartGroupType:
		content, _ = protowire.ConsumeGroup(number, content)
		wireType = protowire.BytesType
	default:
	}
	return wireType, content
}

// readSingular returns the last value of a scalar field, or the merged values of a message field. It is nil if absent.
func (p *protobufTranscoder) readSingular(t *Type, f frame, fieldIndex int) (content []byte) {
	list, fieldType := p.lists[f.listBase+fieldIndex], t.Fields[fieldIndex].Type
	if list.first == 0 {
		return nil
	}
	if list.first == list.last || fieldType.wireKind != protoreflect.MessageKind {
		return p.readChecked(fieldType, f, list.last)
	}
	length := 0
	for i := list.first; i != 0; i = p.occurrences[i].next {
		length += len(p.readChecked(fieldType, f, i))
	}
	if p.mergedBytes += length; p.mergedBytes > maxMergedBytes {
		p.fail(errTooLarge)
	}
	if p.fail(reserveMemory(p.ctx, length)); p.err != nil {
		return nil
	}
	content = make([]byte, 0, length)
	for i := list.first; i != 0; i = p.occurrences[i].next {
		content = append(content, p.readChecked(fieldType, f, i)...)
	}
	return content
}

// readChecked is readOccurrence, and returns nil for a wrong wire type.
func (p *protobufTranscoder) readChecked(t *Type, f frame, index int32) []byte {
	if wireType, content := p.readOccurrence(f, index); p.checkWireType(t, wireType) {
		return content
	}
	return nil
}

// checkWireType fails on a wrong wire type. Protobuf's libraries skip such a field, which would hide a wrong schema.
func (p *protobufTranscoder) checkWireType(t *Type, wireType protowire.Type) bool {
	if wireType != getWireType(t.wireKind) {
		p.failMismatch("wire type %d cannot hold %s", wireType, t.Kind)
		return false
	}
	return true
}

func (p *protobufTranscoder) transcodeField(t *Type, f frame, fieldIndex int) {
	field, first := &t.Fields[fieldIndex], p.lists[f.listBase+fieldIndex].first
	switch fieldType := field.Type; {
	case first == 0 && field.zeroJSON != "":
		p.writeZero(fieldType, field.zeroJSON)
	case fieldType.Kind == Array:
		p.open('[')
		for i := first; i != 0 && p.err == nil; i = p.occurrences[i].next {
			p.transcodeElements(fieldType.Element, f, i)
		}
		p.close(']')
	case fieldType.Kind == Map:
		p.open('{')
		for i := first; i != 0 && p.startEntry(); i = p.occurrences[i].next {
			p.transcodeMapEntry(fieldType, p.readChecked(fieldType, f, i))
		}
		p.close('}')
	case first == 0 && fieldType.wireKind != protoreflect.MessageKind:
		p.writeZero(fieldType, getZeroJSON(fieldType))
	default:
		p.transcodeValue(fieldType, p.readSingular(t, f, fieldIndex))
	}
}

// transcodeElements writes one occurrence of a repeated field, which may be packed.
func (p *protobufTranscoder) transcodeElements(t *Type, f frame, index int32) {
	wireType, content := p.readOccurrence(f, index)
	if isPacked := wireType == protowire.BytesType && getWireType(t.wireKind) != wireType; isPacked {
		for len(content) > 0 && p.startEntry() {
			content = p.transcodeNumber(t, content)
		}
	} else if p.checkWireType(t, wireType) && p.startEntry() {
		p.transcodeValue(t, content)
	}
}

func (p *protobufTranscoder) transcodeMapEntry(entry *Type, content []byte) {
	f, start := p.pushFrame(entry, content), len(p.bytes)
	p.transcodeField(entry, f, entry.numberIndexes[1])
	p.quoteFrom(start)
	p.writeRaw(":")
	p.transcodeField(entry, f, entry.numberIndexes[2])
	p.popFrame(f)
}

func (p *protobufTranscoder) transcodeValue(t *Type, content []byte) {
	switch {
	case p.err != nil:
	case t.wireKind == protoreflect.MessageKind:
		p.transcodeMessage(t, content)
	case t.Kind == String:
		p.writeString(content)
	case t.Kind == Bytes:
		p.writeBase64(content)
	default:
		p.transcodeNumber(t, content)
	}
}

// transcodeNumber writes the varint or fixed-width value that content starts with, and returns the rest.
func (p *protobufTranscoder) transcodeNumber(t *Type, content []byte) []byte {
	var bits uint64
	var length int
	switch getWireType(t.wireKind) {
	case protowire.Fixed32Type:
		narrow, n := protowire.ConsumeFixed32(content)
		bits, length = uint64(narrow), n
	case protowire.Fixed64Type:
		bits, length = protowire.ConsumeFixed64(content)
	default:
		bits, length = protowire.ConsumeVarint(content)
	}
	if length < 0 {
		p.failMismatch("a number is truncated")
		return nil
	}
	start := len(p.bytes)
	switch t.wireKind {
	case protoreflect.BoolKind:
		p.bytes = strconv.AppendBool(p.bytes, bits != 0)
	case protoreflect.EnumKind:
		p.writeEnumNumber(t, int32(bits))
	case protoreflect.FloatKind:
		p.writeFloat(float64(math.Float32frombits(uint32(bits))), 32)
	case protoreflect.DoubleKind:
		p.writeFloat(math.Float64frombits(bits), 64)
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		p.bytes = strconv.AppendInt(p.bytes, int64(int32(bits)), 10)
	case protoreflect.Sint32Kind:
		p.bytes = strconv.AppendInt(p.bytes, protowire.DecodeZigZag(bits&math.MaxUint32), 10)
	case protoreflect.Sint64Kind:
		p.bytes = strconv.AppendInt(p.bytes, protowire.DecodeZigZag(bits), 10)
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		p.bytes = strconv.AppendUint(p.bytes, bits&math.MaxUint32, 10)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		p.bytes = strconv.AppendUint(p.bytes, bits, 10)
	default:
		p.bytes = strconv.AppendInt(p.bytes, int64(bits), 10)
	}
	p.quoteInt64From(t, start)
	return content[length:]
}

// writeEnumNumber writes a Protobuf enum's name, or its number if the schema has no name for it.
func (o *output) writeEnumNumber(t *Type, number int32) {
	if t.Kind == Null {
		o.writeRaw("null")
	} else if symbol, found := t.symbolByNumber[number]; found {
		o.writeString([]byte(symbol))
	} else {
		o.bytes = strconv.AppendInt(o.bytes, int64(number), 10)
	}
}

func getWireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.MessageKind, protoreflect.StringKind, protoreflect.BytesKind:
		return protowire.BytesType
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type
	default:
		return protowire.VarintType
	}
}
