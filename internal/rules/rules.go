// Package rules compiles a Config to an immutable RuleSet, and evaluates messages against it.
// It knows no file format, opens no connection and resolves no secret, so every command can use it.
//
// A new key is a field of its section's config type, a step in that section's compile method,
// and a line in package rulesfile.
package rules

import (
	"github.com/pushsieve/pushsieve/filter"
	"github.com/pushsieve/pushsieve/internal/payload"
)

// RuleSet is one compiled version of the rules. It is immutable, and safe for concurrent use.
type RuleSet struct {
	// Version is a short hash of the source.
	Version string
	// PayloadsVersion is equal for two rule sets that have the same entries under payloads.
	PayloadsVersion string
	Routes          []*Route
	// Targets holds every target, named or not, each at its own Index.
	Targets []*Target

	Audit      Audit
	Retry      *Target // nil when unset, like DeadLetter
	DeadLetter *Target
	Dedup      Dedup
	// HasRouteDedup says that some route has a Dedup.
	HasRouteDedup bool
	// Options holds what all SQL can refer to: sys and the file-wide parameters.
	Options filter.Options
	Tests   []Test
	// ToleratedErrors holds the errors that Options.Lenient let pass.
	ToleratedErrors Problems
	// Warnings holds the diagnostics for valid configuration that is probably unintended, in source order.
	Warnings Problems

	index, fallbacks routeIndex
	needsTopic       bool // a live route names a topic
	routesByName     nameIndex[*Route]
	targetsByName    nameIndex[*Target]
	backlogs         map[string]*Target // retry topics and queues, by address
	hasRole          [RoleQueue + 1]bool
	payloads         payload.Set
	schemas          []topicSchema
	offline          bool
}

// Route returns the route with this name, or nil.
func (r *RuleSet) Route(name string) *Route { return r.routesByName.find(name) }

// Target returns the target with this name, or nil.
func (r *RuleSet) Target(name string) *Target { return r.targetsByName.find(name) }

// Unindexed returns the number of routes that are evaluated for every message.
func (r *RuleSet) Unindexed() int { return r.index.set.Unindexed() + r.fallbacks.set.Unindexed() }
