package parser

import (
	"strconv"

	"github.com/pushsieve/pushsieve/filter/internal/eval"
	"github.com/pushsieve/pushsieve/filter/internal/jsonpath"
	"github.com/pushsieve/pushsieve/filter/internal/syntax"
	"github.com/pushsieve/pushsieve/filter/internal/value"
	"github.com/pushsieve/pushsieve/internal/lazyregexp"
)

// checkConstantArguments rejects a call whose constant arguments would make it fail on every
// message, and compiles or folds them.
func (p *sqlParser) checkConstantArguments(call *eval.Call) eval.Operand {
	function := call.Function
	switch function.Name {
	case "json_value":
		call.JSONPath = p.parseJSONPath(call.Arguments[1])
	case "timestamp", "duration":
		if eval.ConstantValue(call.Arguments[0]).IsMissing() {
			break
		}
		v := eval.EvalConstant(call)
		if v.Kind != function.ResultKind {
			p.failExpected("a "+function.ResultKind.String(), call.Arguments[0].Location(), "write "+function.Usage)
		}
		return &eval.Constant{Span: call.Span, Value: v}
	case "left", "substring":
		// With constant text, only a position or a length can be an error.
		probe := eval.Call{Function: function, Arguments: []eval.Operand{&eval.Constant{Value: value.String("")}}}
		for _, argument := range call.Arguments[1:] {
			if eval.ConstantValue(argument).IsMissing() {
				argument = &eval.Constant{Value: value.Int(1)}
			}
			probe.Arguments = append(probe.Arguments, argument)
			if v := eval.EvalConstant(&probe); v.Kind == value.KindError {
				p.fail(argument.Location(), v.Text, "write "+function.Usage)
			}
		}
	}
	return call
}

// jsonStepPattern matches one step: .key, ."key", ["key"], ['key'] or [index].
var jsonStepPattern = lazyregexp.New(`^(?:\.([^.\[\]"'*\s]+)|\."([^"\\]*)"|\["([^"\\]*)"\]|\['([^'\\]*)'\]|\[(\d{1,9})\])`)

func (p *sqlParser) parseJSONPath(argument eval.Operand) *eval.JSONPath {
	const remedy = `write a constant path like '$.items[0].sku' or '$."a.b"', with no wildcard`
	text := eval.ConstantValue(argument).Text
	if text == "" || text[0] != '$' {
		p.failExpected("a path that starts with $", argument.Location(), remedy)
	}
	var steps []jsonpath.Step
	for rest := text[1:]; rest != ""; {
		parts := jsonStepPattern.Get().FindStringSubmatch(rest)
		if parts == nil {
			p.fail(argument.Location(), "the path is not valid at "+syntax.FormatExcerpt(rest), remedy)
		}
		step := jsonpath.Key(parts[1] + parts[2] + parts[3] + parts[4])
		if index, err := strconv.Atoi(parts[5]); err == nil {
			step.Index = index
		}
		steps, rest = append(steps, step), rest[len(parts[0]):]
	}
	return eval.NewJSONPath(steps)
}
