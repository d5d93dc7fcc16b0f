package rules

import (
	"fmt"
	"slices"

	"github.com/pushsieve/pushsieve/filter"
)

// SeverityWarning is the Severity of a Problem that does not keep the rules from loading.
const SeverityWarning = "warning"

// maxWarnings bounds the time and memory that a file with a warning on every route takes.
const maxWarnings = 1000

func (c *compiler) isWarningLimitReached() bool { return len(c.ruleSet.Warnings) >= maxWarnings }

func (c *compiler) warn(position Position, description, remedy string) {
	c.addWarning(position.NewProblem(description, remedy))
}

func (c *compiler) addWarning(warning Problem) {
	if c.isWarningLimitReached() {
		return
	}
	if len(c.ruleSet.Warnings) == maxWarnings-1 {
		warning.Problem += fmt.Sprintf(" (the limit of %d warnings is reached, so there may be more)", maxWarnings)
	}
	warning.Severity = SeverityWarning
	c.ruleSet.Warnings = append(c.ruleSet.Warnings, warning)
}

// addExpressionWarnings adds each warning at its offset in the expression that starts at position.
func (c *compiler) addExpressionWarnings(position Position, expression string, warnings []*filter.Error) {
	for _, warning := range warnings {
		if !c.isWarningLimitReached() {
			c.addWarning(position.newExpressionProblem(expression, warning))
		}
	}
}

// analyze adds the warnings that need the whole rule set. config has no errors.
func (c *compiler) analyze(config *Config) {
	c.warnOfUnreachableRoutes()
	c.warnOfExcludedPaths(config)
	c.warnOfLongTimeouts(config.Targets)
	c.ruleSet.Warnings = c.ruleSet.Warnings.Sorted()
}

func (c *compiler) warnOfUnreachableRoutes() {
	routes, groupedCount := c.ruleSet.Routes, 0
	for _, route := range routes {
		if route.Group != "" {
			groupedCount++
		}
	}
	analyzer := filter.NewAnalyzer(groupedCount)
	catchAll := findCatchAll(analyzer, routes)
	for i, route := range routes {
		if c.isWarningLimitReached() {
			return
		}
		entry := filter.Entry{Rule: route.Rule, Topics: route.Topics, Group: route.Group, ContinuesGroup: route.Shadow}
		if route.Fallback && route.Group != "" {
			entry.Group += "\x00fallback" // fallbacks are matched separately
		}
		position := c.routePositions[i].rule
		predecessorIndex, hasPredecessor := analyzer.AddEntry(entry)
		switch contradiction := analyzer.FindContradiction(route.Rule); {
		case contradiction != nil:
			c.warn(position, fmt.Sprintf("route %q can never match: %s", route.Name, contradiction.Problem), contradiction.Remedy)
		case hasPredecessor:
			predecessor := routes[predecessorIndex]
			c.warn(position, fmt.Sprintf("route %q is unreachable: route %q is earlier in group %q, and takes every message that it matches", route.Name, predecessor.Name, route.Group),
				fmt.Sprintf("move it before %q, or narrow that route's rule", predecessor.Name))
		case route.Fallback && catchAll != nil:
			c.warn(position, fmt.Sprintf("route %q is unreachable: it is a fallback, and route %q takes every message", route.Name, catchAll.Name),
				"for a default among some routes only, give them a group, and end it with a route that has sql: 1=1")
		}
	}
}

// findCatchAll returns a route that keeps every message from the fallbacks, or nil if there is none or no fallback.
// If an earlier route of its group takes a message, that one keeps it from them.
func findCatchAll(analyzer *filter.Analyzer, routes []*Route) *Route {
	if !slices.ContainsFunc(routes, func(route *Route) bool { return route.Fallback }) {
		return nil
	}
	for _, route := range routes {
		if !route.Fallback && !route.Shadow && route.Topics == nil && analyzer.IsAlwaysHit(route.Rule) {
			return route
		}
	}
	return nil
}

// routePositions is what the warnings need from a RouteConfig.
type routePositions struct{ rule, action Position }

func (r *RouteConfig) getRulePosition() Position {
	switch {
	case r.Rule.Mapping != nil:
		return r.Rule.Mapping.Position
	case r.Rule.Text.IsSet():
		return r.Rule.Text.Position
	}
	return r.Position
}

func (c *compiler) warnOfLongTimeouts(targets []Entry[TargetConfig]) {
	deadline := c.options.Deadline
	for _, entry := range targets {
		if timeout := c.targetsByName[entry.Key].Timeout; deadline > 0 && timeout > deadline {
			c.warn(entry.Value.Timeout.Position, fmt.Sprintf("target %q has a timeout of %v, but every request ends within the deadline of %v", entry.Key, timeout, deadline),
				"lower the timeout, or raise --deadline together with the subscription's ack deadline")
		}
	}
}
