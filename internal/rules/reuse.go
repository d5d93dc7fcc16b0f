package rules

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pushsieve/pushsieve/filter"
)

// Both versions are in memory during a reload, so a new one shares the immutable parts that Options.Previous has too.

// parseRule returns the previous version's rule for the route if nothing that it depends on has changed, and otherwise parses text.
func (c *compiler) parseRule(routeName string, language Language, text string, options filter.Options) (*filter.Rule, error) {
	// A parameter's value is compiled into the rule, so a rule that may refer to one is never shared.
	if previous := c.options.Previous; previous != nil && !strings.Contains(text, "@") && options.Parameters == nil {
		if old := previous.Route(routeName); old != nil && old.Language == language && old.Rule.String() == text && maps.Equal(old.Options.Sys, options.Sys) {
			return old.Rule, nil
		}
	}
	return language.Parse(text, options)
}

// shareAddress replaces the name and address of a target with the previous version's equal copies.
func (c *compiler) shareAddress(target *Target) {
	if previous := c.options.Previous; previous != nil {
		if old := previous.Target(target.Name); old != nil && old.Address == target.Address && !target.URL.HasPlaceholders() {
			target.Name, target.Address, target.URL.Literals = old.Name, old.Address, old.URL.Literals
		}
	}
}

// maxRecentSettings bounds the comparisons for each route.
const maxRecentSettings = 4

// shareSettings returns a recently used RouteSettings that equals settings, or else settings.
func (c *compiler) shareSettings(settings *RouteSettings) *RouteSettings {
	if i := slices.IndexFunc(c.recentSettings, func(recent *RouteSettings) bool { return reflect.DeepEqual(recent, settings) }); i >= 0 {
		settings = c.recentSettings[i]
		c.recentSettings = slices.Delete(c.recentSettings, i, i+1)
	}
	c.recentSettings = slices.Insert(c.recentSettings[:min(len(c.recentSettings), maxRecentSettings-1)], 0, settings)
	return settings
}
