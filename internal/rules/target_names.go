package rules

import (
	"fmt"
	"regexp"
	"strings"
)

var targetNamePattern = regexp.MustCompile(`^\w[\w.-]*$`)

func (c *compiler) compileTargets(entries []Entry[TargetConfig]) {
	for _, entry := range entries {
		if !c.hasMemory() {
			break
		}
		if !targetNamePattern.MatchString(entry.Key) || len(entry.Key) > 100 {
			c.report(entry.KeyPosition, "this cannot be a target's name", "use up to 100 ASCII letters, digits, dots, hyphens and underscores")
		} else if c.targetsByName[entry.Key] != nil {
			c.report(entry.KeyPosition, fmt.Sprintf("another target is already called %q", entry.Key), "give each target a name of its own")
		}
		c.addTarget(c.compileTarget(entry.Key, &entry.Value))
	}
	c.namedTargetCount = len(c.ruleSet.Targets)
}

func (c *compiler) addTarget(target *Target) *Target {
	c.shareAddress(target)
	target.Index = len(c.ruleSet.Targets)
	c.ruleSet.Targets = append(c.ruleSet.Targets, target)
	if c.targetsByName[target.Name] == nil {
		c.targetsByName[target.Name] = target
	}
	return target
}

// resolveTarget returns the target for a name or an address, and adds an unnamed target for
// a new address. It returns nil if field is unset or names no target.
func (c *compiler) resolveTarget(field Field[string], fieldName string) *Target {
	text, ok := c.readRawText(field, fieldName)
	if !ok {
		return nil
	}
	if target := c.targetsByName[text]; target != nil && target.Index < c.namedTargetCount {
		return target
	}
	if target := c.unnamedTargets[text]; target != nil {
		return target
	}
	if !strings.ContainsAny(text, ":/") && targetNamePattern.MatchString(text) {
		c.report(field.Position, fmt.Sprintf("no target is called %q", text), c.suggestName(text, c.listTargetNames)+" (a URL starts with https://)")
		return nil
	}
	target, initialProblemCount := &Target{Name: generateTargetName(text), RequestSettings: new(RequestSettings), DeliverySettings: defaultDeliverySettings}, len(c.problems)
	if c.setAddress(target, c.newTemplateParser(), field, fieldName); len(c.problems) == initialProblemCount {
		c.unnamedTargets[text] = target
	}
	return c.addTarget(target)
}

// applyUnnamedFormat sets the format of the unnamed targets that routes have added.
func (c *compiler) applyUnnamedFormat(field Field[string]) {
	if !field.IsSet() {
		return
	}
	format := c.parseFormat(field)
	for _, target := range c.ruleSet.Targets[c.namedTargetCount:] {
		target.Format = format
	}
	clear(c.unnamedTargets) // parked records keep the default format, even at the same address
}

// generateTargetName names an unnamed target. Parked records store the name, so it must never change.
func generateTargetName(address string) string { return "dest-" + ShortHash([]byte(address)) }
