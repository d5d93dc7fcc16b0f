package index

import (
	"strconv"
	"strings"

	"github.com/pushsieve/pushsieve/filter/internal/eval"
)

// source is a value of the message that rules can be indexed by.
type source struct {
	// id is the same for two sources, in any rules, only if they always have the same values.
	id      string
	operand eval.Operand
	// loops are the ANY and ALL around the operand, outermost first. The source
	// then has a value for each element.
	loops []*eval.Quantifier
	// base is the attribute, path or call of payload() without which there is no value, if there is one.
	base eval.Operand
}

func newSource(o eval.Operand) (source, bool) {
	s := source{operand: o, base: o}
	switch o := o.(type) {
	case *eval.Attribute:
		if s.id = "=" + o.Key; o.IgnoreCase {
			s.id = "~" + o.Key
		}
	case *eval.SystemProperty:
		s.id, s.base = "sys."+o.Name+" "+strings.Join(o.Attributes, " "), nil
	case *eval.Topic:
		s.id, s.base = "topic", nil
	case *eval.Path:
		s.id = formatPathID(o)
		return s, !o.IsOuter // an outer path can exceed the read budget, which the index cannot predict
	case *eval.Call:
		if o.Function.Name == "payload" {
			s.id = "payload"
			break
		}
		if !o.Function.Indexable {
			return s, false
		}
		inner, ok := newSource(o.Arguments[0])
		s.id, s.base = o.Function.Name, inner.base
		for _, argument := range o.Arguments[1:] {
			// Any other argument could be an error while the first is missing.
			v := eval.ConstantValue(argument)
			if v.IsMissing() {
				return s, false
			}
			s.id += "," + v.Kind.String() + strconv.Quote(v.String())
		}
		s.id += " " + inner.id
		return s, ok
	default:
		return s, false
	}
	return s, true
}

func formatPathID(o *eval.Path) string {
	id := append(make([]byte, 0, 64), '$')
	for _, step := range o.Steps {
		if step.Index >= 0 {
			id = strconv.AppendInt(append(id, '['), int64(step.Index), 10)
		} else {
			id = append(append(strconv.AppendInt(append(id, '.'), int64(len(step.Key)), 10), ':'), step.Key...)
		}
	}
	return string(id)
}
