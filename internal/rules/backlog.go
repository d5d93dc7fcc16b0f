package rules

import (
	"slices"

	"github.com/pushsieve/pushsieve/internal/lazyregexp"
)

// Role says what a target receives.
type Role uint8

// The roles. A record on a retry topic or in a task names its own target and is trusted, so
// no route or other setting can select a target that is not a RoleDestination.
const (
	RoleDestination Role = iota
	RoleRetry
	RoleQueue
)

var queuePattern = lazyregexp.New(`^projects/[a-z0-9][a-z0-9.:-]*/locations/[a-z0-9-]+/queues/[A-Za-z0-9-]{1,100}$`)

// HasRole reports whether any target has this role.
func (r *RuleSet) HasRole(role Role) bool { return r.hasRole[role] }

// IsRetryTopic reports whether address is the shared retry topic or that of a target.
func (r *RuleSet) IsRetryTopic(address string) bool {
	target := r.backlogs[address]
	return target != nil && target.Role == RoleRetry
}

// compileBacklogs adds the retry topics and queues. It must run after every destination is added.
func (c *compiler) compileBacklogs(sharedRetry Field[string], targets []Entry[TargetConfig]) {
	destinations := slices.Clone(c.ruleSet.Targets)
	isDestination := make(map[string]bool, len(destinations))
	for _, target := range destinations {
		isDestination[target.Address] = true
	}
	c.ruleSet.backlogs = map[string]*Target{}
	c.ruleSet.Retry = c.compileRetryTopic(overrideWithFlag(sharedRetry, "--retry", c.options.Retry), isDestination)
	for i, entry := range targets {
		destinations[i].Retry = c.compileRetryTopic(entry.Value.Retry, isDestination)
		destinations[i].Queue = c.compileQueue(entry.Value.Queue)
	}
	for _, target := range []*Target{c.ruleSet.DeadLetter, c.ruleSet.Audit.To} {
		if target != nil && target.Queue != nil {
			c.report(targets[target.Index].Value.Queue.Position, "parked records are never queued, and this target receives them", "park at a target with no queue")
		}
	}
}

func (c *compiler) compileRetryTopic(field Field[string], isDestination map[string]bool) *Target {
	address := c.readTextWithSecrets(field, "retry")
	if address == "" {
		return nil
	}
	if kind, _ := KindOf(address); kind != Topic {
		c.report(field.Position, "retry must be a topic", "write projects/PROJECT/topics/TOPIC")
	}
	if isDestination[address] {
		c.report(field.Position, "the retry topic is also used as a destination", "give retries a topic of their own")
	}
	return c.addBacklog(address, RoleRetry)
}

func (c *compiler) compileQueue(field Field[string]) *Target {
	address, ok := c.readText(field, "queue")
	if !ok {
		return nil
	}
	if !queuePattern.Get().MatchString(address) {
		c.report(field.Position, "this is not a Cloud Tasks queue", "write projects/PROJECT/locations/LOCATION/queues/QUEUE")
	}
	return c.addBacklog(address, RoleQueue)
}

// addBacklog returns the one target for address, which RuleSet.Target does not find by name.
func (c *compiler) addBacklog(address string, role Role) *Target {
	target := c.ruleSet.backlogs[address]
	if target == nil {
		target = NewTarget(generateTargetName(address))
		target.Index, target.Role, target.Address, target.URL.Literals = len(c.ruleSet.Targets), role, address, []string{address}
		c.ruleSet.Targets, c.ruleSet.backlogs[address] = append(c.ruleSet.Targets, target), target
		c.ruleSet.hasRole[role] = true
	}
	return target
}
