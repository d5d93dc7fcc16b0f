package cli

import "github.com/pushsieve/pushsieve/internal/rules"

type bundleCmd struct {
	File string `arg:"" help:"The rules file."`
	parametersFlag
}

func (*bundleCmd) Help() string {
	return `Includes, schema files, tests' message files and --parameters are inlined. Secrets stay references, and comments are dropped. ` +
		`The exit status is 0, or 2 for rules with problems.

Example:

  pushsieve bundle rules.yaml --parameters prod.yaml > bundle.yaml`
}

func (c *bundleCmd) Run(streams Streams) error {
	input, err := c.readRules(c.File)
	if err != nil {
		return err
	}
	document, err := input.Bundle(rules.Options{})
	if err == nil {
		_, err = streams.Out.Write(document)
	}
	return err
}
