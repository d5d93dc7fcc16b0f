package eval

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/pushsieve/pushsieve/filter/internal/jsonpath"
	"github.com/pushsieve/pushsieve/filter/internal/syntax"
	"github.com/pushsieve/pushsieve/filter/internal/value"
)

// Function describes a SQL function that returns a value. The parser, the evaluator
// and the index all read it, so adding a function is one entry in functions.
type Function struct {
	// Name is in lower case, as is Alias, an optional second name.
	Name, Alias string
	// Usage completes "write ..." in the error for a wrong argument count.
	Usage                      string
	MinArguments, MaxArguments int
	// ResultKind is what [StaticKind] returns for a call.
	ResultKind value.Kind
	// Indexable is true if the function is deterministic for a given message, and returns
	// unknown if its first argument is unknown and any others are valid constants.
	Indexable bool
	// TakesName is true if the argument is an attribute name, so that a double-quoted
	// argument is reported as a mistake.
	TakesName bool
	// Nullable is true if IS NULL and EXISTS accept a call, as they do a property.
	Nullable bool
	// ReadsJSON is true if the result has the semantics of a payload value in LIKE and /.
	ReadsJSON bool

	// evaluate receives the arguments unevaluated, so it may skip some.
	evaluate func(c *Call, ev *Evaluation) value.Value
}

var functions = []*Function{
	{
		Name: "lower", Usage: "lower(x), with one argument", MinArguments: 1, MaxArguments: 1,
		ResultKind: value.KindText, Indexable: true, evaluate: mapCase(strings.ToLower),
	},
	{
		Name: "upper", Usage: "upper(x), with one argument", MinArguments: 1, MaxArguments: 1,
		ResultKind: value.KindText, Indexable: true, evaluate: mapCase(strings.ToUpper),
	},
	{
		Name: "length", Usage: "length(x), with one argument", MinArguments: 1, MaxArguments: 1,
		ResultKind: value.KindInt, Indexable: true, evaluate: evalLength,
	},
	{
		Name: "property", Alias: "p", Usage: "property('name'), with one argument", MinArguments: 1, MaxArguments: 1,
		ResultKind: value.KindText, Indexable: true, TakesName: true, evaluate: evalProperty,
	},
	{Name: "payload", Usage: "payload(), with no argument", ResultKind: value.KindText, Nullable: true, ReadsJSON: true, evaluate: evalPayload},
	{
		Name: "left", Usage: "left(x, length)", MinArguments: 2, MaxArguments: 2,
		ResultKind: value.KindText, Indexable: true, evaluate: wrapTextFunction(computeLeft, value.KindText, value.KindInt),
	},
	{
		Name: "substring", Usage: "substring(x, start) or substring(x, start, length), with start from 1", MinArguments: 2, MaxArguments: 3,
		ResultKind: value.KindText, Indexable: true, evaluate: wrapTextFunction(computeSubstring, value.KindText, value.KindInt, value.KindInt),
	},
	{
		Name: "replace", Usage: "replace(x, 'old', 'new')", MinArguments: 3, MaxArguments: 3,
		ResultKind: value.KindText, Indexable: true, evaluate: wrapTextFunction(computeReplace, value.KindText, value.KindText, value.KindText),
	},
	{
		Name: "trim", Usage: "trim(x), with one argument", MinArguments: 1, MaxArguments: 1,
		ResultKind: value.KindText, Indexable: true, evaluate: wrapTextFunction(computeTrim, value.KindText),
	},
	{
		Name: "hash", Usage: "hash(x), with one argument", MinArguments: 1, MaxArguments: 1,
		ResultKind: value.KindInt, Indexable: true, evaluate: wrapTextFunction(computeHash, value.KindText),
	},
	{
		Name: "floor", Usage: "floor(x), with one argument", MinArguments: 1, MaxArguments: 1,
		ResultKind: value.KindInt, Indexable: true, evaluate: evalFloor,
	},
	{
		Name: "coalesce", Usage: "coalesce(x, y), with two or more arguments", MinArguments: 2, MaxArguments: math.MaxInt,
		Nullable: true, evaluate: evalCoalesce,
	},
	{
		Name: "json_value", Usage: "json_value(x, '$.key')", MinArguments: 2, MaxArguments: 2,
		ResultKind: value.KindText, Indexable: true, Nullable: true, ReadsJSON: true, evaluate: evalJSONValue,
	},
	{
		Name: "timestamp", Usage: "timestamp('2026-03-01T12:00:00Z'), in RFC 3339", MinArguments: 1, MaxArguments: 1,
		ResultKind: value.KindTime, Nullable: true, evaluate: parseText(value.ParseTime),
	},
	{
		Name: "duration", Usage: "duration('1h30m'), with the units d, h, m, s, ms, us and ns", MinArguments: 1, MaxArguments: 1,
		ResultKind: value.KindDuration, Nullable: true, evaluate: parseText(value.ParseDurationArgument),
	},
	{Name: "newid", Usage: "newid(), with no argument", evaluate: evalNewID},
	{Name: "now", Usage: "now(), with no argument", ResultKind: value.KindTime, evaluate: evalNow},
}

// FindFunction returns the function with the given lower-case name or alias, or nil.
func FindFunction(name string) *Function {
	for _, f := range functions {
		if name == f.Name || name == f.Alias && name != "" {
			return f
		}
	}
	return nil
}

// ListFunctionNames returns the function names, separated by commas.
func ListFunctionNames() string {
	names := make([]string, len(functions))
	for i, f := range functions {
		names[i] = f.Name
	}
	return strings.Join(names, ", ")
}

// Call is a function call.
type Call struct {
	syntax.Span
	Function  *Function
	Arguments []Operand
	JSONPath  *JSONPath // of json_value
}

// Eval implements [Operand].
func (c *Call) Eval(ev *Evaluation) value.Value { return c.Function.evaluate(c, ev) }

// rejectNonString returns the result of the call for an argument that is not a string.
// Unknown, an error and null propagate.
func (c *Call) rejectNonString(argument value.Value) value.Value {
	switch {
	case argument.Kind.IsAbsent():
		return argument
	case argument.Kind.IsContainer():
		return value.Unknown(value.ReasonNotAScalar)
	default:
		return c.newTypeError(argument)
	}
}

func (c *Call) newTypeError(argument value.Value) value.Value {
	return value.Error(fmt.Sprintf("%s takes a string, not a %s", c.Function.Name, argument.Kind))
}

func evalLength(c *Call, ev *Evaluation) value.Value {
	argument := c.Arguments[0].Eval(ev)
	switch path, isPath := c.Arguments[0].(*Path); {
	case argument.Kind == value.KindArray && isPath:
		array, problem := path.evalArray(ev)
		if array == nil {
			return problem
		}
		return ev.recordRead(c.Span, value.Int(int64(jsonpath.Count(array))))
	case argument.Kind != value.KindArray && !argument.Kind.IsString():
		return c.rejectNonString(argument)
	case argument.Kind == value.KindArray:
		if !ev.Meter.Charge(len(argument.Text), stepsPerParsedByte) {
			return budgetError
		}
		return ev.recordRead(c.Span, value.Int(int64(jsonpath.Count([]byte(argument.Text)))))
	case !ev.Meter.Charge(len(argument.Text), stepsPerScannedByte):
		return budgetError
	default:
		return ev.recordRead(c.Span, value.Int(int64(utf8.RuneCountInString(argument.Text))))
	}
}

func evalProperty(c *Call, ev *Evaluation) value.Value {
	switch name := c.Arguments[0].Eval(ev); {
	case name.Kind == value.KindNull:
		return c.newTypeError(name)
	case !ev.ChargeLookup(name, 0):
		return budgetError
	case name.Kind.IsString():
		return ev.recordRead(c.Span, ev.getAttribute(name.Text, true))
	default:
		return c.rejectNonString(name)
	}
}
