package filter_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pushsieve/pushsieve/filter"
	"github.com/pushsieve/pushsieve/internal/testkit"
	"github.com/pushsieve/pushsieve/message"
)

func TestMain(m *testing.M) {
	testkit.SeedProperties(300)
	os.Exit(m.Run())
}

// The vocabulary is small, so that rules and messages often meet.
var (
	keys    = []string{"a", "A", "b", "c", "d", "e", "f", "g", "h", "k", "\u212a", "sequence", "ce-subject"}
	texts   = []string{"", "x", "X", "xy", "yx", "1", "1.0", "01", "2", "-1", "2.5", "true", "False", "\u212a", "2026-03-01T12:00:00.5Z", " x", `{"a":1,"b":[2]}`, "9007199254740993", "2026-03-01T12:00:00Z"}
	numbers = []string{"0", "1", "1.0", "2", "-1", "2.5", "9007199254740992", "9007199254740993"}
	members = []string{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j"}
)

type generator struct{ *rapid.T }

func (g generator) drawIndex(n int) int                  { return rapid.IntRange(0, n-1).Draw(g.T, "n") }
func (g generator) drawElement(options ...string) string { return options[g.drawIndex(len(options))] }

func (g generator) drawList(maxCount int, separator string, item func() string) string {
	items := make([]string, 1+g.drawIndex(maxCount))
	for i := range items {
		items[i] = item()
	}
	return strings.Join(items, separator)
}

func (g generator) drawPubSubFilter(depth int) string {
	key, text := strconv.Quote(g.drawElement(keys...)), strconv.Quote(g.drawElement(texts...))
	if depth > 0 && g.drawIndex(2) == 0 {
		return g.drawElement("", "", "NOT ") + "(" + g.drawList(3, g.drawElement(" AND ", " OR "), func() string { return g.drawPubSubFilter(depth - 1) }) + ")"
	}
	return g.drawElement("", "", "-") + g.drawElement("attributes:"+key, "attributes."+key+" = "+text, "attributes."+key+" != "+text, "hasPrefix(attributes."+key+", "+text+")")
}

func (g generator) drawPath(variables []string) string {
	return g.drawElement(append([]string{"data." + g.drawElement(members...)}, variables...)...) + g.drawElement("", "", "", ".a", ".b", "[0]", "[1].a")
}

func (g generator) drawProperty(variables []string) string {
	switch n := g.drawIndex(9); {
	case n == 8:
		return "payload()"
	case n == 7:
		return "sys." + g.drawElement("Label", "Size", "SequenceNumber", "MessageId", "EnqueuedTimeUtc")
	case n < 4 && variables == nil || n == 6:
		return "[" + g.drawElement(keys...) + "]"
	default:
		return g.drawPath(variables)
	}
}

func (g generator) drawConstant() string {
	return g.drawElement("'"+g.drawElement(texts...)+"'", g.drawElement(numbers...), g.drawElement(numbers...), g.drawElement("'x'", "NULL", "TRUE", "FALSE", "@noon", "1/0", "0.0/0"))
}

func (g generator) drawValue(variables []string) string {
	p := g.drawProperty(variables)
	if g.drawIndex(5) == 4 {
		return g.drawCall(p, variables)
	}
	return g.drawElement(p, p, p, p, p, g.drawElement("lower", "upper", "length", "p", "-")+"("+p+")", p+g.drawElement("+", "-", "*", "/", "%")+g.drawConstant())
}

func (g generator) drawCall(argument string, variables []string) string {
	format := g.drawElement(
		"left(%s, 1)", "left(%s, 2)", "left(%s, [b])", "left(%s, NULL)", "substring(%s, 2)", "substring(%s, 1, 1)", "replace(%s, 'x', '1')", "replace(%s, 'x', 'y')",
		"trim(%s)", "floor(%s)", "hash(%s)", "lower(left(%s, 1))", "timestamp(%s)", "duration(%s)", "json_value(%s, '$')", "json_value(%s, '$.a')",
		"length(json_value(%s, '$.b'))", "length(coalesce(%s, data.a))", "coalesce(%s, 1)", "CASE")
	if format == "CASE" {
		return "CASE WHEN " + g.drawSQL(0, variables) + " THEN " + argument + g.drawElement("", " ELSE "+g.drawConstant()) + " END"
	}
	return fmt.Sprintf(format, argument)
}

func (g generator) drawSQL(depth int, variables []string) string {
	if depth > 0 {
		switch g.drawIndex(7) {
		case 5:
			return "(" + g.drawSQL(depth-1, variables) + ") IS " + g.drawElement("", "NOT ") + g.drawElement("TRUE", "TRUE", "FALSE")
		case 0, 1, 2:
			return "(" + g.drawList(4, g.drawElement(" AND ", " AND ", " OR "), func() string { return g.drawSQL(depth-1, variables) }) + ")"
		case 3:
			return "NOT " + g.drawSQL(depth-1, variables)
		case 4:
			name := fmt.Sprint("v", len(variables))
			return fmt.Sprintf("%s(%s IN %s WHERE %s)", g.drawElement("ANY", "ALL"), name, g.drawPath(variables), g.drawSQL(depth-1, append([]string{name, name}, variables...)))
		}
	}
	v, not, op := g.drawValue(variables), g.drawElement(" ", " ", " NOT "), g.drawElement("=", "=", "<>", "<", "<=", ">", ">=")
	switch g.drawIndex(11) {
	case 10:
		return v + not + "IN " + g.drawElement("@letters", "@letters", "@digits", "@mixed", "@typed", "@empty")
	case 0:
		return v + op + g.drawValue(variables)
	case 1:
		return v + not + "IN (" + g.drawList(3, ",", g.drawConstant) + ")"
	case 2:
		return v + not + "IN (" + g.drawElement("0, 1, 2, 3, -1", "'x', 'xy', '1', '', 'true'") + ")"
	case 3:
		return v + not + "LIKE " + g.drawElement("'x%'", "'%x'", "'x%y'", "'1'", "'_'", "'%'", "'1_0'", "'%y%'", "'%X%'", "'%0071992547%'", "'%-0_-%T%'", "'True'", "b")
	case 4:
		return g.drawElement("EXISTS("+g.drawProperty(variables)+")", g.drawProperty(variables)+" IS"+not+"NULL")
	case 5:
		return "regexp(" + v + ", '" + g.drawElement("^x", "^xy?", "(?i)^x", "x$", "^x|1", "y", "(?i)XY|rue", "(x|2)+y?", "1(.0){0,1}", "(?i)k", "^20.*:00", "^1.") + "')"
	case 6:
		return g.drawConstant() + op + v
	case 7:
		return "(" + v + " >= " + g.drawElement(numbers...) + " AND " + v + " < " + g.drawElement(numbers...) + ")"
	default:
		return v + op + g.drawConstant()
	}
}

func (g generator) drawRule() *filter.Rule {
	if g.drawIndex(4) == 3 {
		return mustParse(g, g.drawPubSubFilter(2))
	}
	return mustParse(g, g.drawSQL(g.drawIndex(4), nil))
}

func (g generator) drawObject(depth, maxCount int) string {
	return "{" + g.drawList(maxCount, g.drawElement(",", " ,\n"), func() string {
		return `"` + g.drawElement(g.drawElement(members...), `\u0061`) + `":` + g.drawJSON(depth)
	}) + "}"
}

func (g generator) drawJSON(depth int) string {
	switch n := g.drawIndex(4); {
	case depth > 0 && n == 0:
		return "[" + g.drawList(3, ",", func() string { return g.drawJSON(depth - 1) }) + "]"
	case depth > 0 && n == 1:
		return g.drawObject(depth-1, 3)
	default:
		return g.drawElement(strconv.Quote(g.drawElement(texts...)), g.drawElement(numbers...), g.drawElement("null", "true", "[]", "{}", `"\u0078\n\ud83d\ude00é"`, "1e999"))
	}
}

func (g generator) drawMessage() *message.Message {
	m := &message.Message{ID: g.drawElement(texts...), Time: g.drawElement(texts...), Data: []byte(g.drawObject(3, 8))}
	for range g.drawIndex(10) {
		m.Attributes.Set(message.Attribute{Key: g.drawElement(keys...), Value: g.drawElement(texts...), Origin: message.Origin(g.drawIndex(3))})
	}
	switch g.drawIndex(16) {
	case 10, 11:
		m.Data = []byte(g.drawElement(texts...))
	case 12, 13:
		m.Data = []byte(g.drawJSON(0))
	case 14:
		m.Data = m.Data[:len(m.Data)-1]
	case 15:
		m.Data = []byte(buildNestedArray(1001))
	}
	return m
}

func buildNestedArray(depth int) string {
	return strings.Repeat("[", depth) + strings.Repeat("]", depth)
}

func TestIndexAgreesWithScan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := generator{t}
		rules := make([]*filter.Rule, 3+g.drawIndex(60))
		for i := range rules {
			// Shared clauses make buckets that are split again.
			if rules[i] = g.drawRule(); i > 0 && g.drawIndex(3) == 0 && !strings.Contains(rules[i].String()+rules[i/4].String(), "attributes") {
				rules[i] = mustParse(t, rules[i/4].String()+" AND "+rules[i].String())
			}
		}
		set := filter.NewSet(rules)
		for range 10 {
			checkSet(t, set, rules, g.drawMessage())
		}
	})
}

// Keys appear escaped, nested, repeated and inside strings, in whole and truncated documents.
func TestIndexAgreesWithScanOnUnusualPayloadKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := generator{t}
		rules := make([]*filter.Rule, 1+g.drawIndex(4))
		for i := range rules {
			path := g.drawElement("data.id", "data.id", "data.id.id", "data.tenant", "data.id[0].tenant")
			rules[i] = mustParse(t, g.drawElement(path+" = "+g.drawConstant(), path+" > "+g.drawElement(numbers...), path+" LIKE 'x%'", "EXISTS("+path+")", path+" <> 'x'"))
		}
		var object func(depth int) string
		object = func(depth int) string {
			return "{" + g.drawList(3, ",", func() string {
				value := g.drawElement(g.drawJSON(0), g.drawJSON(0), `"id"`, `"\"id\":1"`)
				if depth > 0 && g.drawIndex(3) == 0 {
					value = fmt.Sprintf(g.drawElement("%s", "[%s]"), object(depth-1))
				}
				key := g.drawElement("id", "id", "tenant", "tenant", "ids", "a", `x\"id`, g.drawElement(`\u0069d`, `te\u006Eant`, `tena\u006et`))
				return g.drawElement("", " ", "\r\n\t") + `"` + key + `"` + g.drawElement(":", ": ", " \n:\t") + value
			}) + "}"
		}
		set := filter.NewSet(rules)
		for range 20 {
			document := object(2)
			document = g.drawElement(document, document, document, "\uFEFF"+document, document[:g.drawIndex(len(document))])
			checkSet(t, set, rules, &message.Message{Data: []byte(document)})
		}
		checkSet(t, set, rules, &message.Message{Data: []byte(g.drawElement(buildNestedArray(1001), buildNestedArray(1001)[:1001]))})
	})
}

func TestExplanationAgreesWithMatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := generator{t}
		rule := g.drawRule()
		for range 10 {
			m := g.drawMessage()
			evaluateRule(t, rule, m)
			checkOffsets(t, rule.String(), rule.Explain(m))
		}
	})
}

func checkOffsets(t reporter, source string, e *filter.Explanation) {
	if source[e.Start:e.End] != e.Text {
		t.Fatalf("%q is not at %d to %d of %q", e.Text, e.Start, e.End, source)
	}
	for _, clause := range e.Clauses {
		if clause.Start < e.Start || clause.End > e.End {
			t.Fatalf("%q lies outside %q", clause.Text, e.Text)
		}
		checkOffsets(t, source, clause)
	}
}

func TestOrderOfClausesNeverMatters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := generator{t}
		a, b, not, join := g.drawSQL(2, nil), g.drawSQL(2, nil), g.drawElement("", "NOT "), g.drawElement(" AND ", " OR ")
		forward, backward := mustParse(t, not+"("+a+join+b+")"), mustParse(t, not+"("+b+join+a+")")
		for range 5 {
			m := g.drawMessage()
			if x, y := evaluateRule(t, forward, m), evaluateRule(t, backward, m); x != y {
				t.Fatalf("%s is %s, but %s is %s", forward, x, backward, y)
			}
		}
	})
}

// decode is the reference: what encoding/json makes of a document.
func decode(t reporter, document []byte) (tree any) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		t.Fatalf("%s: %v", document, err)
	}
	return tree
}

func TestPayloadPathsAgreeWithEncodingJSON(t *testing.T) {
	type reference struct {
		value any
		found bool
	}
	rapid.Check(t, func(t *rapid.T) {
		g := generator{t}
		document := []byte(g.drawObject(4, 12))
		if g.drawIndex(5) == 4 {
			document[g.drawIndex(len(document))] = g.drawElement(",", ":", `"`, "}", "]", " ", "0", `\`)[0]
		}
		var top reference
		if json.Valid(document) {
			top = reference{decode(t, document), true}
		}
		var expressions []*filter.Expression
		var expectedValues []reference
		for range 30 {
			path, expected := "data", top
			for range g.drawIndex(5) {
				object, _ := expected.value.(map[string]any)
				array, isArray := expected.value.([]any)
				if index := g.drawIndex(3); isArray != (g.drawIndex(10) == 9) {
					if path, expected = fmt.Sprintf("%s[%d]", path, index), (reference{}); index < len(array) {
						expected = reference{array[index], true}
					}
				} else {
					key := g.drawElement(members...)
					path += "." + key
					expected.value, expected.found = object[key]
				}
			}
			expressions, expectedValues = append(expressions, parseExpression(t, path)), append(expectedValues, expected)
		}
		values, err := filter.NewExpressions(expressions).Eval(&message.Message{Data: document}, nil)
		if _, isDecodeError := errors.AsType[*message.DecodeError](err); isDecodeError && !top.found {
			return
		} else if !top.found && document[0] == '{' {
			t.Fatalf("%s is invalid, but the error is %v", document, err)
		} else if !top.found {
			return // text, since the opening brace was overwritten
		} else if err != nil {
			t.Fatal(err)
		}
		for i, v := range values {
			if actual := (reference{decode(t, v.AppendJSON(nil)), !v.IsMissing()}); !reflect.DeepEqual(actual, expectedValues[i]) {
				t.Fatalf("%s of %s is %v, expected %v", expressions[i], document, actual, expectedValues[i])
			}
		}
	})
}
