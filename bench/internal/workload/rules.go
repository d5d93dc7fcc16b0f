package workload

import "fmt"

// Rule is one condition in each contender's language. It has one of Filter and SQL.
// The peers are given only those that have their language.
type Rule struct{ Filter, SQL, CEL, Bloblang, Lua string }

// Each of these matches exactly the messages for which ShouldMatch is true.
var (
	AttributeRule = attributeEquals("region", "eu")
	// ExtensionRule is AttributeRule for the shapes in which attributes are a CloudEvent's extensions.
	ExtensionRule = attributeEquals("ce-region", "eu")
	PayloadRule   = Rule{
		SQL:      "data.order.total >= 900",
		CEL:      "data.order.total >= 900.0",
		Bloblang: "$data.order.total >= 900",
		Lua:      "data.order.total >= 900",
	}
	// ListRule needs the parameter regions, a list with "eu".
	ListRule = Rule{SQL: "region IN @regions"}
	CaseRule = Rule{SQL: "floor(data.order.total / 100) = " +
		"CASE WHEN tier = 'none' THEN 0 WHEN (data.order.channel LIKE 'web-%') IS TRUE THEN coalesce(data.order.band, 9) ELSE 10 END"}

	// These start with a clause that is false for every message, so that the index cannot skip it.
	EveryItemRule     = Rule{SQL: "ANY(i IN data.order.items WHERE i.quantity > 1000) OR " + PayloadRule.SQL}
	TimeRule          = Rule{SQL: "now() - timestamp('2020-01-01T00:00:00Z') < duration('1h') OR " + PayloadRule.SQL}
	HashRule          = Rule{SQL: "hash(payload()) % 100 = 100 OR " + PayloadRule.SQL}
	TextFunctionsRule = Rule{SQL: "left(substring(trim(replace(payload(), 'sku', 'code')), 2), 4) = 'none' OR " + PayloadRule.SQL}
	// OpaqueRule needs the payload to be declared opaque.
	OpaqueRule = Rule{SQL: "EXISTS(data.order.total) OR region = 'eu'"}

	// These are for the encodings Text, JSONString and Firestore.
	TextRule      = Rule{SQL: `payload() LIKE '%"total":9%'`}
	JSONValueRule = Rule{SQL: "json_value(data.body, '$.order.total') >= 900"}
	FirestoreRule = Rule{SQL: "data.value.fields.order.mapValue.fields.total.doubleValue >= 900"}
)

// NoMatchRule matches no message.
var NoMatchRule = attributeEquals("region", "nowhere")

// AllMatchRule matches every message.
var AllMatchRule = attributeEquals("kind", "order.paid")

// TenantRules returns a rule for each tenant. Together they select the matching messages of a Spec with as many Tenants.
func TenantRules(tenants int) []Rule {
	rules := make([]Rule, tenants)
	for i := range rules {
		rules[i] = attributeEquals("tenant", TenantName(i))
	}
	return rules
}

// SubstringRules is TenantRules for a Spec with HasNote: each rule searches the note for its tenant's name.
func SubstringRules(tenants int) []Rule {
	rules := make([]Rule, tenants)
	for i := range rules {
		word := TenantName(i)
		rules[i] = Rule{
			SQL:      "data.order.note LIKE '%" + word + "%'",
			CEL:      fmt.Sprintf("data.order.note.contains(%q)", word),
			Bloblang: fmt.Sprintf("$data.order.note.contains(%q)", word),
			Lua:      fmt.Sprintf("data.order.note:find(%q, 1, true)", word),
		}
	}
	return rules
}

// RegexpRules is SubstringRules with a regular expression in each rule, for pushsieve alone.
func RegexpRules(tenants int) []Rule {
	return FormatTenantRules(tenants, `regexp(data.order.note, '(?i)\bat\s+%s\b')`)
}

// FormatTenantRules returns a SQL rule for each tenant, whose name is the argument of format.
func FormatTenantRules(tenants int, format string) []Rule {
	rules := make([]Rule, tenants)
	for i := range rules {
		rules[i] = Rule{SQL: fmt.Sprintf(format, TenantName(i))}
	}
	return rules
}

func attributeEquals(key, value string) Rule {
	test := fmt.Sprintf("attributes.%s == %q", key, value)
	return Rule{Filter: fmt.Sprintf("attributes.%s = %q", key, value), CEL: test, Bloblang: "this.message." + test, Lua: test}
}
