package workload

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// RoutePrefix starts the name of each route, subscription or Service Bus rule in a file.
const RoutePrefix = "route-"

// File is a rules file or an export, of at most a Spec's Size but with at least one route.
type File struct {
	Text       string
	RouteCount int
}

// sampleRule is a rule for one tenant, and the YAML of a test's message that matches it.
type sampleRule struct{ sql, message string }

func newSampleRule(random *rand.Rand, index int) sampleRule {
	tenant, limit := TenantName(index), random.IntN(10000)
	attributes := "attributes: {tenant: " + tenant + ", tier: gold}"
	return []sampleRule{
		{fmt.Sprintf("tenant = '%s'", tenant), attributes},
		{fmt.Sprintf("tenant = '%s' AND tier IN ('gold', 'größer', '%d')", tenant, limit), attributes},
		{fmt.Sprintf("tenant = '%s' AND data.order.total > %d", tenant, limit), fmt.Sprintf("%s, data: {order: {total: %d}}", attributes, limit+1)},
		{fmt.Sprintf("data.order.note LIKE '%%%s%%'", tenant), "data: {order: {note: 'ask " + tenant + "'}}"},
	}[random.IntN(4)]
}

// newFile calls formatEntry until the sections of a file are full. formatEntry returns one route's text for each of the
// sections, and the result is format with the sections as its arguments.
func (s Spec) newFile(format, separator string, formatEntry func(index int, rule sampleRule) []string) File {
	random, sections := s.newRandom(), make([][]string, strings.Count(format, "%s"))
	for size := len(format); ; {
		index := len(sections[0])
		entry := formatEntry(index, newSampleRule(random, index))
		if size += len(strings.Join(entry, separator)) + len(separator); size > int(s.Size) && index > 0 {
			break
		}
		for i, text := range entry {
			sections[i] = append(sections[i], text)
		}
	}
	for _, section := range sections {
		format = strings.Replace(format, "%s", strings.Join(section, separator), 1)
	}
	return File{format, len(sections[0])}
}

// formatRoute puts every tenth route in one group, which validate checks for unreachable routes.
func formatRoute(index int, rule sampleRule) string {
	route := fmt.Sprintf("- name: %s%d\n  sql: %s\n  to: https://example.com/%[2]d\n", RoutePrefix, index, rule.sql)
	if index%10 == 9 {
		route += "  group: tiers\n"
	}
	return route
}

// NewRulesFile returns rules that have no warning.
func (s Spec) NewRulesFile() File {
	return s.newFile("routes:\n%s", "", func(index int, rule sampleRule) []string { return []string{formatRoute(index, rule)} })
}

// NewTestedRulesFile returns rules with a passing test for each route.
func (s Spec) NewTestedRulesFile() File {
	return s.newFile("routes:\n%stests:\n%s", "", func(index int, rule sampleRule) []string {
		return []string{formatRoute(index, rule), fmt.Sprintf("- {%s, routes: [%s%d]}\n", rule.message, RoutePrefix, index)}
	})
}

// NewPubSubExport returns push subscriptions as gcloud lists them.
func (s Spec) NewPubSubExport() File {
	return s.newFile("[%s]", ",\n", func(index int, _ sampleRule) []string {
		return []string{fmt.Sprintf(`{"name": "projects/bench/subscriptions/%s%d", "topic": "projects/bench/topics/orders", `+
			`"filter": "attributes.tenant = \"%s\"", "pushConfig": {"pushEndpoint": "https://example.com/%[2]d"}}`, RoutePrefix, index, TenantName(index))}
	})
}

// NewServiceBusExport returns rules as az lists them, each in a subscription of its own.
func (s Spec) NewServiceBusExport() File {
	return s.newFile("[%s]", ",\n", func(index int, _ sampleRule) []string {
		return []string{fmt.Sprintf(`{"id": "/subscriptions/0/resourceGroups/shop/providers/Microsoft.ServiceBus/namespaces/shop/topics/orders/subscriptions/%s%d/rules/paid", `+
			`"name": "paid", "filterType": "SqlFilter", "sqlFilter": {"sqlExpression": "tenant = '%s' AND total > %[2]d"}}`, RoutePrefix, index, TenantName(index))}
	})
}
