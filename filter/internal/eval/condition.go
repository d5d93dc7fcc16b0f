package eval

import (
	"strings"
	"unicode/utf8"

	"github.com/pushsieve/pushsieve/filter/internal/like"
	"github.com/pushsieve/pushsieve/filter/internal/regex"
	"github.com/pushsieve/pushsieve/filter/internal/syntax"
	"github.com/pushsieve/pushsieve/filter/internal/value"
)

// Junction is a chain of AND, or of OR. It is flat, so its length adds no recursion depth.
type Junction struct {
	syntax.Span
	IsAnd       bool
	Parts       []Condition
	inlineParts [3]Condition // keeps a short chain's parts in the same cache line or two
}

// NewJunction returns an AND if isAnd is set, and otherwise an OR, with no parts.
func NewJunction(at syntax.Span, isAnd bool) *Junction {
	c := &Junction{Span: at, IsAnd: isAnd}
	c.Parts = c.inlineParts[:0]
	return c
}

// Test implements [Condition].
func (c *Junction) Test(ev *Evaluation) Truth {
	parts := newAccumulator(c.IsAnd)
	for i, part := range c.Parts {
		if parts.add(ev, ev.testCondition(part)) {
			if ev.tracer != nil {
				ev.tracer.traceSkipped(ev, &parts, c.Parts[i+1:])
			}
			break
		}
	}
	return parts.finish(ev)
}

// Negation is NOT.
type Negation struct {
	syntax.Span
	Inner Condition
}

// Test implements [Condition].
func (c *Negation) Test(ev *Evaluation) Truth {
	// NOT is true when Inner is false, so the other two bits are relevant there. True has all four
	// bits set, so ^= True swaps the pairs.
	ev.relevantBits ^= True
	result := ev.testCondition(c.Inner)
	ev.relevantBits ^= True
	return result.not()
}

// MatchMode is how an AttributeTest compares the attribute with its Text.
type MatchMode uint8

// The match modes.
const (
	MatchPresent MatchMode = iota // any value
	MatchExact
	MatchPrefix
)

// AttributeTest compares an attribute with constant Text. It is every clause of the Pub/Sub
// language, and SQL's = and <> between an attribute and a string.
type AttributeTest struct {
	syntax.Span
	Subject   Attribute
	Text      string
	Mode      MatchMode
	Negate    bool
	IfMissing Truth
}

// Test implements [Condition].
func (c *AttributeTest) Test(ev *Evaluation) Truth {
	v := c.Subject.Eval(ev)
	if v.Kind == value.KindError {
		return ev.toTruth(c.Span, v)
	}
	return c.TestValue(v)
}

// TestValue returns the result for an attribute whose value is v.
func (c *AttributeTest) TestValue(v value.Value) Truth {
	result := True
	switch {
	case v.IsMissing():
		result = c.IfMissing
	case c.Mode == MatchExact:
		result = boolToTruth(v.Text == c.Text)
	case c.Mode == MatchPrefix:
		result = boolToTruth(strings.HasPrefix(v.Text, c.Text))
	}
	return result.negatedIf(c.Negate)
}

// Comparison is =, <>, <, <=, > or >=.
type Comparison struct {
	syntax.Span
	Op          value.Operator
	Left, Right Operand
}

// Test implements [Condition].
func (c *Comparison) Test(ev *Evaluation) Truth {
	return ev.toTruth(c.Span, ev.applyOperator(c.Op, c.Left.Eval(ev), c.Right.Eval(ev)))
}

// NullTest is IS NULL, or EXISTS if Exists is set.
type NullTest struct {
	syntax.Span
	Subject        Operand
	Exists, Negate bool
}

// Test implements [Condition].
func (c *NullTest) Test(ev *Evaluation) Truth {
	_, system := c.Subject.(*SystemProperty)
	switch v := c.Subject.Eval(ev); {
	case c.Exists && system:
		return True
	case v.Kind == value.KindError:
		return ev.toTruth(c.Span, v)
	case c.Exists:
		return boolToTruth(!v.IsMissing())
	default:
		return boolToTruth(v.Kind.IsAbsent()).negatedIf(c.Negate)
	}
}

// LikeTest is LIKE. Its pattern is compiled once, unless it depends on the message.
type LikeTest struct {
	syntax.Span
	Subject         Operand
	Compiled        like.Pattern
	Pattern, Escape Operand // nil if Compiled is set
	Negate          bool
	// MatchNewline lets the wildcards match a newline. It is set if Subject reads the payload.
	MatchNewline bool
}

// maxComputedPatternBytes bounds the cost of a LIKE pattern that comes from the message.
const maxComputedPatternBytes = 1024

// Test implements [Condition].
func (c *LikeTest) Test(ev *Evaluation) Truth {
	return ev.toTruth(c.Span, c.match(ev)).negatedIf(c.Negate)
}

func (c *LikeTest) match(ev *Evaluation) value.Value {
	subject := c.Subject.Eval(ev)
	if c.Pattern == nil {
		return c.matchPattern(ev, subject, c.Compiled)
	}
	pattern, escape := c.Pattern.Eval(ev), c.Escape.Eval(ev)
	rest, _ := value.Propagate(pattern, escape)
	if v, ok := value.Propagate(subject, rest); ok {
		return v
	}
	switch {
	case pattern.Kind == value.KindNull:
		return value.Bool(false)
	case pattern.Kind.IsContainer() || escape.Kind.IsContainer():
		return value.Unknown(value.ReasonNotAScalar)
	case !pattern.Kind.IsString() || !escape.Kind.IsString() && escape.Kind != value.KindNull:
		return value.Error("the pattern and the escape must be strings")
	case len(pattern.Text) > maxComputedPatternBytes:
		return value.Error("a computed pattern is longer than 1,024 bytes")
	case !IsValidEscape(escape.Text):
		return value.Error(EscapeProblem)
	case !ev.Meter.Charge(len(pattern.Text), stepsPerParsedByte):
		return budgetError
	}
	return c.matchPattern(ev, subject, like.Compile(pattern.Text, escape.Text))
}

func (c *LikeTest) matchPattern(ev *Evaluation, subject value.Value, pattern like.Pattern) value.Value {
	return matchText(ev, subject, func(text string) bool { return pattern.Match(&ev.Meter, text, c.MatchNewline) })
}

// EscapeProblem describes an escape for which IsValidEscape is false.
const EscapeProblem = "the escape is longer than one character"

// IsValidEscape reports whether escape is one character, or empty for none.
func IsValidEscape(escape string) bool {
	_, size := utf8.DecodeRuneInString(escape)
	return size == len(escape)
}

// RegexpTest is regexp(subject, pattern).
type RegexpTest struct {
	syntax.Span
	Subject Operand
	Pattern *regex.Pattern
}

// Test implements [Condition].
func (c *RegexpTest) Test(ev *Evaluation) Truth {
	return ev.toTruth(c.Span, matchText(ev, c.Subject.Eval(ev), func(text string) bool { return c.Pattern.Match(&ev.Meter, text) }))
}

func matchText(ev *Evaluation, v value.Value, matches func(string) bool) value.Value {
	switch {
	case v.Kind.IsUnknownOrError():
		return v
	case v.Kind.IsContainer():
		return value.Unknown(value.ReasonNotAScalar)
	}
	refusalCount := ev.Meter.RefusalCount()
	matched := v.Kind != value.KindNull && matches(v.DotNetText())
	if ev.Meter.RefusalCount() > refusalCount {
		return budgetError
	}
	return value.Bool(matched)
}
