package rules

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pushsieve/pushsieve/filter"
	"github.com/pushsieve/pushsieve/message"
)

// ErrUnknownRouteTopic rejects a message that might be from a topic that a route names.
var ErrUnknownRouteTopic = errors.New("routes name topics, and this message's topic is not known: " +
	"push to /topics/NAME or /routes/ROUTE?topic=NAME, pass --topic, or give the test a topic")

// routeIndex matches a message against a list of routes.
type routeIndex struct {
	routes []*Route
	set    *filter.Set
}

// indexRoutes builds the RuleSet's indexes. Fallbacks have their own, which a message that another route takes never reads.
func (r *RuleSet) indexRoutes() {
	r.index, r.fallbacks = newRouteIndex(r.Routes, false), newRouteIndex(r.Routes, true)
	r.needsTopic = slices.ContainsFunc(r.Routes, func(route *Route) bool { return route.Topics != nil && !route.Shadow })
}

func newRouteIndex(routes []*Route, isFallback bool) (index routeIndex) {
	for _, route := range routes {
		if route.Fallback == isFallback {
			index.routes = append(index.routes, route)
		}
	}
	entries := make([]filter.Entry, len(index.routes))
	for i, route := range index.routes {
		entries[i] = filter.Entry{Rule: route.Rule, Topics: route.Topics, Group: route.Group, ContinuesGroup: route.Shadow}
	}
	index.set = filter.NewEntrySet(entries)
	return index
}

func (x *routeIndex) appendHits(ctx context.Context, m *message.Message, hits []Hit) []Hit {
	var buffer [8]filter.Hit
	indexHits, _ := x.set.MatchContext(ctx, m, buffer[:0]) // the caller checks ctx.Err()
	hits = slices.Grow(hits, len(indexHits))
	for _, hit := range indexHits {
		hits = append(hits, Hit{Route: x.routes[hit.Index], RuleErr: hit.Err})
	}
	return hits
}

// checkTopic rejects a message of unknown topic if the result depends on it.
func (r *RuleSet) checkTopic(m *message.Message, only *Route) error {
	needsTopic := r.needsTopic
	if only != nil {
		needsTopic = !only.Shadow && (only.Topics != nil || only.Fallback && r.needsTopic || only.followsTopicRoute)
	}
	if needsTopic && m.Topic == "" {
		return ErrUnknownRouteTopic
	}
	return nil
}

func (r *RuleSet) matchAll(ctx context.Context, m *message.Message) []Hit {
	hits := r.index.appendHits(ctx, m, nil)
	if r.fallbacks.routes != nil && !slices.ContainsFunc(hits, func(hit Hit) bool { return !hit.Route.Shadow }) {
		hits = r.fallbacks.appendHits(ctx, m, hits)
		slices.SortFunc(hits, func(a, b Hit) int { return int(a.Route.index - b.Route.index) })
	}
	return hits
}

// matchOne gives a route the messages that matchAll does, so that routes with a subscription each still exclude
// one another. If only another route's error excludes it, it fails too: that route may have no subscription.
func (r *RuleSet) matchOne(ctx context.Context, m *message.Message, route *Route) []Hit {
	if !route.acceptsTopic(m.Topic) {
		return nil
	}
	matched, err := route.Rule.MatchContext(ctx, m)
	if !matched && err == nil {
		return nil
	}
	if route.Group != "" || route.Fallback {
		if blocker := findBlocker(r.matchAll(ctx, m), route); blocker != nil && blocker.RuleErr == nil {
			return nil
		} else if blocker != nil {
			err = fmt.Errorf("route %s has precedence, and could not be evaluated: %w", blocker.Route.Name, blocker.RuleErr)
		}
	}
	return []Hit{{Route: route, RuleErr: err}}
}

func (r *Route) acceptsTopic(topic string) bool {
	return r.Topics == nil || slices.Contains(r.Topics, path.Base(topic))
}

// blocks reports whether a hit of r keeps a message from other.
func (r *Route) blocks(other *Route) bool {
	if r.Fallback != other.Fallback {
		return !r.Shadow && other.Fallback
	}
	return !r.Shadow && r.Group != "" && r.Group == other.Group && r.index < other.index
}

// findBlocker returns a hit that keeps the message from route, a match in preference to an error, or nil.
func findBlocker(hits []Hit, route *Route) (blocker *Hit) {
	for i := range hits {
		if hit := &hits[i]; hit.Route.blocks(route) && (blocker == nil || blocker.RuleErr != nil && hit.RuleErr == nil) {
			blocker = hit
		}
	}
	return blocker
}

// FindCopiesBlockedBy returns the copies that an evaluation error of route would have prevented. route may be nil.
func (e *Evaluation) FindCopiesBlockedBy(route *Route) []Copy {
	return planCopies(slices.DeleteFunc(slices.Clone(e.Hits), func(hit Hit) bool { return route == nil || !route.blocks(hit.Route) }))
}

// ExplainSkips returns a function that says why a route's topic, group or fallback setting keeps m from it,
// whatever its rule's result, or returns "".
func (r *RuleSet) ExplainSkips(ctx context.Context, m *message.Message) func(*Route) string {
	r.AttachDecoder(m)
	hits := r.matchAll(ctx, m)
	return func(route *Route) string {
		switch {
		case route.acceptsTopic(m.Topic):
		case m.Topic == "":
			return "the message's topic is not known"
		default:
			return fmt.Sprintf("the message's topic is %q, not %s", path.Base(m.Topic), strings.Join(route.Topics, " or "))
		}
		if route.Group == "" && !route.Fallback {
			return ""
		}
		blocker, result := findBlocker(hits, route), "matched"
		if blocker == nil {
			return ""
		} else if blocker.RuleErr != nil {
			result = "could not be evaluated"
		}
		if blocker.Route.Fallback != route.Fallback {
			return fmt.Sprintf("it is a fallback, and route %s %s", blocker.Route.Name, result)
		}
		return fmt.Sprintf("route %s is earlier in group %s, and %s", blocker.Route.Name, route.Group, result)
	}
}
