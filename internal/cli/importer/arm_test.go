package importer

import (
	"fmt"
	"strings"
	"testing"
)

func newTestScope() *templateScope {
	template, _ := decodeJSON[armTemplate]([]byte(`{
		"parameters": {"Topic": {"defaultValue": "orders"}, "limit": {"defaultValue": 9}, "unset": {}, "key": {"type": "secureString", "defaultValue": "hidden"}},
		"variables": {"name": "[concat(parameters('topic'), '-eu')]", "cycle": "[variables('cycle')]", "list": ["a"]}}`))
	for i := range 60 {
		template.Variables[fmt.Sprint("double", i+1)] = fmt.Appendf(nil, `"[concat(variables('double%[1]d'), variables('double%[1]d'))]"`, i)
	}
	template.Variables["double0"] = []byte(`"a"`)
	return newTemplateScope(&template, nil)
}

var expressionResults = map[string]string{
	"[a] = 1":                          "[a] = 1",
	"[[a] = [b]":                       "[a] = [b]",
	"[ toUpper( Variables('NAME') ) ]": "ORDERS-EU",
	"[concat('it''s ', parameters('limit'))]":   "it's 9",
	"[format('{{{1}}}/{0}', '{1}', string(2))]": "{2}/{1}",

	"[parameters('unset')]":        "error: parameters('unset') has no value",
	"[toLower(parameters('key'))]": `error: parameter "key" is secure`,
	"[variables('cycle')]":         "error: variables('cycle') refers to itself",
	"[variables('list')[0].name]":  "error: members of objects and arrays are not evaluated",
	"[concat('a', guid('b'))]":     "error: the ARM function guid is not evaluated",
	"[format('{0:N2}', 1)]":        "error: a format item is not the plain index",
	"[concat('a' 'b')]":            "error: an ARM expression has invalid syntax",
	"[variables('double40')]":      "error: the value of an ARM expression is over the limit",

	"[" + strings.Repeat("concat(", 200) + "]": "error: an ARM expression is nested deeper",
}

func TestExpressionsEvaluateOrNameTheCause(t *testing.T) {
	for source, expected := range expressionResults {
		text, err := newTestScope().resolveText(source)
		if err != nil && !strings.HasPrefix("error: "+err.Error(), expected) || err == nil && text != expected {
			t.Errorf("%.60s: got %.200q, %v; expected %q", source, text, err, expected)
		}
	}
}

func FuzzExpression(f *testing.F) {
	for source := range expressionResults {
		f.Add(source)
	}
	scope := newTestScope()
	f.Fuzz(func(t *testing.T, source string) {
		if text := scope.evaluateText(source); len(text) > len(source)+2*maxValueBytes || scope.depth != 0 {
			t.Fatalf("got %d bytes at depth %d", len(text), scope.depth)
		}
		if text := scope.evaluateText("[" + quoteSQL(source) + "]"); text != source {
			t.Fatalf("a string literal became %q", text)
		}
	})
}

func TestParametersFileOverridesDefaults(t *testing.T) {
	output := runImport(ImportServiceBus, readSample(t, "arm.json"), `{"parameters": {"Region": {"value": "[eu]"}, "limit": {"value": 5}}}`)
	assertOutput(t, output, "region = '[eu]'", "total > 5\n", "!has no value")
}

func TestUnreadableCorrelationFieldIsNotDropped(t *testing.T) {
	for field, expected := range map[string]string{`"replyTo": ""`: "replyTo is empty", `"color": "red"`: `unknown field "color"`, `"to": []`: "not a string"} {
		export := strings.Replace(readSample(t, "arm.json"), `"replyTo": "shop"`, field, 1)
		assertOutput(t, runImport(ImportServiceBus, export), expected, "!sys.Label: refund")
	}
}

func TestUnreadRuleNeverBecomesMatchAll(t *testing.T) {
	const rule = `"type": "Microsoft.ServiceBus/namespaces/topics/subscriptions/rules", "properties": {"sqlFilter": {"sqlExpression": "a = 1"}}, `
	const template = `{"resources": [{"type": "Microsoft.ServiceBus/namespaces/topics/subscriptions", "name": "n/t/s"}, {%s}]}`
	for resource, expected := range map[string]string{
		rule + `"name": "[concat('n/t/', guid('s'), '/r')]"`:          "function guid",
		rule + `"name": "[concat('n/t/s/', guid('r'))]"`:              "function guid",
		rule + `"name": "[concat(guid('n'), '/t/s/r')]"`:              "namespace",
		rule + `"name": "n/t/s/r", "copy": {"count": 2}`:              "copy loop",
		rule + `"name": "n/t/s/r", "condition": "[equals(1, 1)]"`:     "in its condition",
		rule + `"name": "n/t/r"`:                                      "has 3 segments",
		`"type": "Microsoft.Resources/deployments", "properties": {}`: "not inline",
	} {
		assertOutput(t, runImport(ImportServiceBus, fmt.Sprintf(template, resource)), expected, "!sql: 1=1\n    to:")
	}
	assertOutput(t, runImport(ImportServiceBus, fmt.Sprintf(template, rule+`"name": "n/t/s/r", "condition": false`)), "condition is false", "sql: 1=1\n    to:")
}

func TestOneDeploymentsParametersNeverReplaceAnothers(t *testing.T) {
	const template = `{"parameters": {"region": {}}, "resources": [{"type": "Microsoft.ServiceBus/namespaces/topics/subscriptions/rules",
		"name": "n/t/%s/r", "properties": {"correlationFilter": {"label": "[parameters('region')]"}}}]}`
	first, second := fmt.Sprintf(template, "first"), fmt.Sprintf(template, "second")
	const eu, us = `{"parameters": {"region": {"value": "eu"}}}`, `{"parameters": {"Region": {"value": "us"}}}`
	assertOutput(t, runImport(ImportServiceBus, first, eu, second, us), `error: `, `different values for "region"`, "!routes:")
	assertOutput(t, runImport(ImportServiceBus, first, eu, second, eu), "name: first", "name: second", "!error:")
	assertOutput(t, runImport(ImportServiceBus, first, eu, us), "sys.Label: us", "!error:")
}
