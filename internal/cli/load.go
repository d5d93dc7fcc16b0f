package cli

import (
	"context"
	"fmt"

	"github.com/pushsieve/pushsieve/internal/rules"
	"github.com/pushsieve/pushsieve/internal/rules/reload"
	"github.com/pushsieve/pushsieve/internal/rules/rulesfile"
)

// parametersFlag is embedded in each command that reads a rules file.
type parametersFlag struct {
	Parameters string `env:"PUSHSIEVE_PARAMETERS" placeholder:"FILE" help:"A mapping that overrides the rules' file-wide parameters."`
}

func (f parametersFlag) readRules(location string) (rulesfile.Input, error) {
	document, err := reload.Read(context.Background(), location)
	return rulesfile.Input{Name: location, Document: document, ParametersFile: f.Parameters}, err
}

func (f parametersFlag) loadRules(location string, options rules.Options) (*rules.RuleSet, error) {
	input, err := f.readRules(location)
	if err != nil {
		return nil, err
	}
	return input.Load(options)
}

// findRoute returns nil for an empty name.
func findRoute(r *rules.RuleSet, name string) (*rules.Route, error) {
	route := r.Route(name)
	if route == nil && name != "" {
		return nil, fmt.Errorf("the rules have no route called %q", name)
	}
	return route, nil
}
