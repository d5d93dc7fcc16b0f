package eval

import (
	"context"

	"github.com/pushsieve/pushsieve/filter/internal/syntax"
	"github.com/pushsieve/pushsieve/filter/internal/value"
)

// Constant is a literal, a parameter, or a folded operation on those.
type Constant struct {
	syntax.Span
	Value value.Value
}

// Eval implements [Operand].
func (o *Constant) Eval(*Evaluation) value.Value { return o.Value }

// ConstantValue returns the value of o if it is a Constant, and otherwise a missing value.
func ConstantValue(o Operand) value.Value {
	if c, ok := o.(*Constant); ok {
		return c.Value
	}
	return value.Value{}
}

// EvalConstant evaluates an operand that reads nothing from a message.
func EvalConstant(o Operand) value.Value {
	var ev Evaluation
	ev.Reset(context.Background(), nil, nil)
	return o.Eval(&ev)
}

// Attribute reads one attribute of the message.
type Attribute struct {
	syntax.Span
	Key        string
	IgnoreCase bool
}

// Eval implements [Operand].
func (o *Attribute) Eval(ev *Evaluation) value.Value {
	return ev.recordRead(o.Span, ev.getAttribute(o.Key, o.IgnoreCase))
}

// Arithmetic is a binary +, -, *, / or %.
type Arithmetic struct {
	syntax.Span
	Op          value.Operator
	Left, Right Operand
}

// Eval implements [Operand].
func (o *Arithmetic) Eval(ev *Evaluation) value.Value {
	return ev.applyOperator(o.Op, o.Left.Eval(ev), o.Right.Eval(ev))
}

// Unary is a unary + or -.
type Unary struct {
	syntax.Span
	Op    value.Operator
	Inner Operand
}

// Eval implements [Operand].
func (o *Unary) Eval(ev *Evaluation) value.Value {
	return value.ApplySign(o.Op, ev.convertToNumber(o.Inner.Eval(ev)))
}

// StaticKind returns the kind that o has whenever it has a value, or KindUnknown if that
// depends on the message. Any number counts as KindInt.
func StaticKind(o Operand) value.Kind {
	switch o := o.(type) {
	case *Constant:
		if o.Value.Kind.IsNumber() {
			return value.KindInt
		}
		return o.Value.Kind
	case *Attribute, *Path, *Topic:
		return value.KindText
	case *SystemProperty:
		return o.kind
	case *Call:
		return o.Function.ResultKind
	default:
		return value.KindUnknown
	}
}
