package importer

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pushsieve/pushsieve/internal/lazyregexp"
	"github.com/pushsieve/pushsieve/internal/rules"
)

const (
	useRuleList = "import the deployed rules from az servicebus topic subscription rule list"

	maxExpressionDepth = 100
	// maxValueBytes is well above Service Bus's 1,024 characters for a filter.
	maxValueBytes = 8 << 10
)

type parameterDeclaration struct {
	Type         string
	DefaultValue jsontext.Value
}

// parameterValue is an entry of a parameters file or of a nested deployment. Value is nil for a Key Vault reference.
type parameterValue struct{ Value jsontext.Value }

// argument is the value of a parameter or a variable, and the scope of its expression. With a nil scope, it is literal.
type argument struct {
	value jsontext.Value
	scope *templateScope
}

func bindArguments(arguments map[string]argument, values map[string]parameterValue, scope *templateScope) {
	for name, value := range values {
		arguments[strings.ToLower(name)] = argument{value.Value, scope}
	}
}

// symbol is a call of parameters or variables, in lower case.
type symbol struct{ function, name string }

// templateScope evaluates the expressions of one ARM template to text. A part that only a deployment can compute
// becomes a marker, so that a name such as format('{0}/orders', uniqueString(…)) still yields its other segments.
type templateScope struct {
	definitions map[symbol]argument
	values      map[symbol]string
	depth       int
}

func newTemplateScope(template *armTemplate, arguments map[string]argument) *templateScope {
	scope := &templateScope{definitions: map[symbol]argument{}, values: map[symbol]string{}}
	for name, value := range template.Variables {
		scope.definitions[symbol{"variables", strings.ToLower(name)}] = argument{value, scope}
	}
	for name, declaration := range template.Parameters {
		key := symbol{"parameters", strings.ToLower(name)}
		if value, isGiven := arguments[key.name]; strings.HasPrefix(strings.ToLower(declaration.Type), "secure") {
			scope.values[key] = newMarker(name, fmt.Sprintf("parameter %q is secure, and a rule cannot hold a secret", name))
		} else if isGiven {
			scope.definitions[key] = value
		} else {
			scope.definitions[key] = argument{declaration.DefaultValue, scope}
		}
	}
	return scope
}

// newMarker returns the text for an unknown value. It holds the reason and no slash, and is equal for equal identities.
func newMarker(identity, reason string) string {
	return "\x00" + rules.ShortHash([]byte(identity)) + "\x00" + strings.NewReplacer("/", " ", "\x00", "").Replace(reason) + "\x00"
}

// checkIsKnown returns the reason of the first marker in texts, or nil.
func checkIsKnown(texts ...string) error {
	for _, text := range texts {
		if parts := strings.SplitN(text, "\x00", 4); len(parts) == 4 {
			return errors.New(parts[2])
		}
	}
	return nil
}

// resolveText is evaluateText for a value that must be known. A nil scope returns source.
func (s *templateScope) resolveText(source string) (string, error) {
	if s == nil {
		return source, nil
	}
	text := s.evaluateText(source)
	return text, checkIsKnown(text)
}

func (s *templateScope) evaluateValue(value jsontext.Value) string {
	switch value.Kind() {
	case '"':
		source, _ := decodeJSON[string](value)
		return s.evaluateText(source)
	case '0':
		return string(value)
	case 't':
		return "True" // as ARM formats it
	case 'f':
		return "False"
	}
	return newMarker(string(value), "objects, arrays and null are not evaluated; "+useRuleList)
}

// evaluateText evaluates a JSON string of a template, which is an expression if it is in brackets.
func (s *templateScope) evaluateText(source string) string {
	switch {
	case s == nil || !strings.HasPrefix(source, "[") || !strings.HasSuffix(source, "]"):
		return source
	case strings.HasPrefix(source, "[["):
		return source[1:]
	}
	parser := expressionParser{scope: s, rest: source[1 : len(source)-1]}
	text := parser.parseExpression()
	if parser.err == nil && strings.TrimSpace(parser.rest) != "" {
		parser.err = errInvalidExpression
	}
	if parser.err != nil {
		return newMarker(source, parser.err.Error())
	}
	return text
}

// lookUpSymbol evaluates each symbol once.
func (s *templateScope) lookUpSymbol(function, name string) string {
	key := symbol{function, strings.ToLower(name)}
	if value, isEvaluated := s.values[key]; isEvaluated {
		return value
	}
	definition := s.definitions[key]
	if definition.value == nil {
		return newMarker(key.name, fmt.Sprintf("%s(%s) has no value; pass the deployment's parameters file as another file", function, quoteSQL(name)))
	}
	s.values[key] = newMarker(key.name, fmt.Sprintf("%s(%s) refers to itself", function, quoteSQL(name)))
	s.values[key] = definition.scope.evaluateValue(definition.value)
	return s.values[key]
}

var (
	errInvalidExpression = errors.New("an ARM expression has invalid syntax")
	errValueTooLong      = fmt.Errorf("the value of an ARM expression is over the limit of %d KiB", maxValueBytes>>10)

	operandPattern    = lazyregexp.New(`^\s*(?:'((?:[^']|'')*)'|(-?\d+)|([A-Za-z][\w.]*)\s*\()`)
	memberPattern     = lazyregexp.New(`^\s*\.\s*\w+`)
	formatItemPattern = lazyregexp.New(`\{\{|\}\}|\{[^{}]*\}`)
)

// expressionParser evaluates as it parses. After an error it consumes nothing more.
type expressionParser struct {
	scope *templateScope
	rest  string
	err   error
}

func (p *expressionParser) consume(token string) (isFound bool) {
	p.rest, isFound = strings.CutPrefix(strings.TrimLeft(p.rest, " \t\r\n"), token)
	return isFound
}

func (p *expressionParser) fail(err error) string {
	if p.rest = ""; p.err == nil {
		p.err = err
	}
	return ""
}

func (p *expressionParser) parseExpression() string {
	p.scope.depth++
	defer func() { p.scope.depth-- }()
	if p.scope.depth > maxExpressionDepth {
		return p.fail(fmt.Errorf("an ARM expression is nested deeper than the limit of %d", maxExpressionDepth))
	}
	text := p.parseOperand()
	for {
		accessor := memberPattern.Get().FindString(p.rest)
		if p.rest = p.rest[len(accessor):]; accessor == "" {
			if !p.consume("[") {
				return text
			}
			if accessor = p.parseExpression(); !p.consume("]") {
				return p.fail(errInvalidExpression)
			}
		}
		text = newMarker(text+accessor, "members of objects and arrays are not evaluated; "+useRuleList)
	}
}

func (p *expressionParser) parseOperand() string {
	match := operandPattern.Get().FindStringSubmatch(p.rest)
	if match == nil {
		return p.fail(errInvalidExpression)
	}
	if p.rest = p.rest[len(match[0]):]; match[3] == "" {
		return strings.ReplaceAll(match[1], "''", "'") + match[2]
	}
	var arguments []string
	for totalBytes := 0; !p.consume(")"); {
		if len(arguments) > 0 && !p.consume(",") {
			return p.fail(errInvalidExpression)
		}
		arguments = append(arguments, p.parseExpression())
		if totalBytes += len(arguments[len(arguments)-1]); totalBytes > maxValueBytes {
			return p.fail(errValueTooLong)
		}
	}
	return p.callFunction(match[3], arguments)
}

func (p *expressionParser) callFunction(name string, arguments []string) string {
	function, joined := strings.ToLower(name), strings.Join(arguments, "")
	isUnary := len(arguments) == 1 && checkIsKnown(joined) == nil
	switch {
	case function == "concat" || function == "string" && len(arguments) == 1:
		return joined
	case function == "format" && len(arguments) > 0:
		return p.formatText(arguments[0], arguments[1:])
	case isUnary && (function == "parameters" || function == "variables"):
		return p.scope.lookUpSymbol(function, joined)
	case isUnary && function == "tolower":
		return strings.ToLower(joined)
	case isUnary && function == "toupper":
		return strings.ToUpper(joined)
	}
	reason := fmt.Sprintf("the ARM function %s is not evaluated; %s", name, useRuleList)
	if err := checkIsKnown(arguments...); err != nil {
		reason = err.Error()
	}
	return newMarker(function+"("+strings.Join(arguments, ","), reason)
}

func (p *expressionParser) formatText(format string, arguments []string) string {
	totalBytes := len(format)
	return formatItemPattern.Get().ReplaceAllStringFunc(format, func(item string) string {
		if item == "{{" || item == "}}" {
			return item[:1]
		}
		index, err := strconv.Atoi(item[1 : len(item)-1])
		if err != nil || index < 0 || index >= len(arguments) {
			return p.fail(errors.New("a format item is not the plain index of an argument; " + useRuleList))
		}
		if totalBytes += len(arguments[index]); totalBytes > maxValueBytes {
			return p.fail(errValueTooLong)
		}
		return arguments[index]
	})
}
