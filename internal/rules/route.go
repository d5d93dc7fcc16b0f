package rules

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/pushsieve/pushsieve/filter"
)

// MaxRoutes is the maximum number of routes in a RuleSet.
const MaxRoutes = 200_000

// RouteConfig is a Route before compilation.
type RouteConfig struct {
	Position   Position
	Name       Field[string]
	Rule       RuleConfig
	Parameters []Entry[*JSONValue]
	Action     Field[string]
	// To holds target names and addresses.
	To     Field[[]Field[string]]
	Shadow bool

	Description Field[string]
	Topics      Field[[]Field[string]]
	Group       Field[string]
	Fallback    bool
	Dedup       Field[RouteDedupConfig]
}

// Route sends the messages that match its rule to its targets.
type Route struct {
	Name string
	Rule *filter.Rule // 1=1 for a fallback that has none
	To   []*Target
	*RouteSettings
	// Shadow routes are evaluated and counted, and have no other effect.
	Shadow bool
	// Fallback routes are evaluated only if every hit of the other routes is a shadow route.
	Fallback bool

	followsTopicRoute bool  // an earlier live route of its group names a topic
	index             int32 // in RuleSet.Routes
}

// RouteSettings holds what most routes have in common. Routes share an equal one, since there may be MaxRoutes of them.
type RouteSettings struct {
	Language    Language
	Description string
	Action      *filter.Action // may be nil
	// Options is what its SQL was parsed with.
	Options filter.Options
	// Topics holds the short names of the only topics that it applies to, sorted, or is nil.
	Topics []string
	// Group, if not empty, is shared by routes of which only the first that matches or fails is a hit.
	Group string
	Dedup *RouteDedup // may be nil
}

func (c *compiler) compileRoutes(batches []RouteBatch, position Position) {
	routeCount := 0
	for _, batch := range batches {
		routeCount += batch.Count
	}
	if routeCount == 0 {
		c.report(position, "there are no routes, so every message would be dropped", "write at least one route under routes:")
	}
	if routeCount > MaxRoutes {
		c.report(position, fmt.Sprintf("there are %d routes, and the limit is %d", routeCount, MaxRoutes), "split them between services")
		return
	}
	c.ruleSet.Routes = make([]*Route, 0, routeCount)
	c.routesByName = make(map[string]*Route, routeCount)
	c.routePositions = make([]routePositions, 0, routeCount)
	groups := map[string]*groupState{}
	for config := range c.readRouteBatches(batches) {
		route := &Route{Name: c.readRouteName(config), Shadow: config.Shadow, Fallback: config.Fallback, index: int32(len(c.ruleSet.Routes))}
		route.RouteSettings = new(RouteSettings)
		route.Description, route.Topics = strings.TrimSpace(config.Description.GetOr("")), c.compileTopics(config.Topics)
		c.joinGroup(route, config.Group, groups)
		c.compileRuleAndAction(route, config)
		route.RouteSettings = c.shareSettings(route.RouteSettings)
		route.To = c.resolveRouteTargets(config)
		c.ruleSet.Routes = append(c.ruleSet.Routes, route)
		c.routePositions = append(c.routePositions, routePositions{config.getRulePosition(), config.Action.Position})
		c.routesByName[route.Name] = route
	}
}

func (c *compiler) readRouteName(config *RouteConfig) string {
	name, ok := c.readText(config.Name, "name")
	switch {
	case !config.Name.IsSet():
		c.report(config.Position, "this route has no name", "add name:, which logs, metrics and parked records will use")
	case !ok:
	case len(name) > 200 || strings.ContainsFunc(name, unicode.IsControl):
		c.report(config.Name.Position, "a route's name is one line of at most 200 bytes", "shorten it")
	case c.routesByName[name] != nil:
		c.report(config.Name.Position, fmt.Sprintf("another route is already called %q", name), "give each route a name of its own")
	}
	return name
}

func (c *compiler) resolveRouteTargets(config *RouteConfig) (targets []*Target) {
	destinations, _ := config.To.Get()
	if len(destinations) == 0 && (config.To.IsSet() || !config.Shadow) {
		c.report(config.Position, "this route has no destination", "add to: with a URL, a topic or a target's name")
	}
	for _, destination := range destinations {
		if target := c.resolveTarget(destination, "to"); target != nil && !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return targets
}
