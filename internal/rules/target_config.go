package rules

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/pushsieve/pushsieve/internal/rules/template"
	"github.com/pushsieve/pushsieve/projection"
)

// TargetConfig is a named Target before compilation.
type TargetConfig struct {
	Position Position
	// URL is an address of any Kind.
	URL          Field[string]
	Format       Field[string]
	Body         *JSONValue // nil if unset
	Headers      []Entry[Field[string]]
	Auth         Field[AuthConfig]
	Method       Field[string]
	Success      Field[string]
	RemoveFields Field[[]Field[string]]
	Sign         Field[[]Field[string]]
	Timeout      Field[string]
	Retry        Field[string]
	Queue        Field[string]

	MaxConcurrency Field[string]
}

func (c *compiler) compileTarget(name string, config *TargetConfig) *Target {
	parser := c.newTemplateParser()
	target := &Target{
		RequestSettings: &RequestSettings{
			Headers:      c.compileHeaders(parser, config.Headers),
			Body:         c.compileBody(parser, config.Body),
			Auth:         c.compileAuth(config.Auth),
			Method:       c.readMethod(config),
			Success:      c.compileSuccess(parser, config.Success),
			RemoveFields: c.compileRemoveFields(config.RemoveFields),
			Sign:         c.readSigningKeys(config.Sign),
		},
		Name:   name,
		Format: c.parseFormat(config.Format),
		DeliverySettings: &DeliverySettings{
			Timeout:        c.parseDuration(config.Timeout, "timeout", 0),
			MaxConcurrency: c.parseMaxConcurrency(config.MaxConcurrency),
		},
	}
	if !config.URL.IsSet() {
		c.report(config.Position, "this target has no url", "add url: with a URL, projects/P/topics/T, file:PATH or -")
	}
	c.setAddress(target, parser, config.URL, "url")
	return target
}

// setAddress is the last step of compiling a target, since it checks the address against all else.
func (c *compiler) setAddress(target *Target, parser *template.Parser, field Field[string], fieldName string) {
	target.Address, target.URL = strings.TrimSpace(field.GetOr("")), c.parseTemplate(parser, field, fieldName)
	c.assignPlaceholders(target)
	if target.Expressions = parser.Expressions(); reflect.ValueOf(target.RequestSettings).Elem().IsZero() {
		target.RequestSettings = defaultRequestSettings
	}
	if target.Address == "" || target.URL.Literals == nil {
		return
	}
	switch endpoint, err := target.GuessEndpoint(); {
	case errors.Is(err, errInvalidAddress) || errors.Is(err, errInvalidTopic):
		c.report(field.Position, "this is not a destination", err.Error())
	case err != nil && endpoint.Kind > URL:
		c.report(field.Position, err.Error(), "remove them, or send to a URL")
	case err != nil:
		description, remedy, _ := strings.Cut(err.Error(), ": ")
		c.report(field.Position, description, remedy)
	}
}

func (c *compiler) newTemplateParser() *template.Parser {
	return &template.Parser{Options: c.ruleSet.Options}
}

func (c *compiler) parseFormat(field Field[string]) projection.Format {
	name, ok := c.readText(field, "format")
	if !ok {
		return projection.Same
	}
	format, err := projection.ParseFormat(name)
	if err != nil {
		var formatNames []string
		for candidate := range projection.CloudEventsStructured + 1 {
			formatNames = append(formatNames, candidate.String())
		}
		c.report(field.Position, fmt.Sprintf("there is no format %q", Redact(name)), SuggestName(name, formatNames))
	}
	return format
}
