package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/pushsieve/pushsieve/internal/cli/terminal"
	"github.com/pushsieve/pushsieve/internal/rules"
)

type validateCmd struct {
	Files    []string      `arg:"" name:"file" sep:"none" help:"Rules files, or gs:// objects. Each is checked separately."`
	Strict   bool          `help:"Exit with 2 on a warning too."`
	Deadline time.Duration `env:"PUSHSIEVE_DEADLINE" help:"The deadline that serve will have, to check timeouts against."`
	JSON     bool          `name:"json" help:"Report as JSON."`
	parametersFlag
}

func (*validateCmd) Help() string {
	return `It resolves no secret and contacts no destination. The exit status is 0, or 2 if a file has errors.

Example:

  pushsieve validate --strict rules.yaml`
}

type validation struct {
	Valid     bool           `json:"valid"`
	Problems  rules.Problems `json:"problems"`
	Warnings  rules.Problems `json:"notes,omitempty"`
	Version   string         `json:"version,omitempty"`
	Routes    int            `json:"routes"`
	Unindexed int            `json:"unindexed"`
	File      string         `json:"file"`
}

func (c *validateCmd) Run(streams Streams) (result error) {
	for _, file := range c.Files {
		if err := c.validateFile(file, streams); err != nil {
			result = printError(streams.Err, err)
		}
	}
	return result
}

func (c *validateCmd) validateFile(file string, streams Streams) error {
	compiled, err := c.loadRules(file, rules.Options{Deadline: c.Deadline})
	if problems, ok := errors.AsType[rules.Problems](err); ok && c.JSON {
		return cmp.Or[error](printJSON(streams.Out, validation{Problems: problems, File: file}), exitInvalid)
	} else if err != nil {
		return err
	}
	var strictErr error
	if c.Strict && len(compiled.Warnings) > 0 {
		strictErr = fmt.Errorf("%s has %s, and --strict allows none", file, terminal.FormatCount(len(compiled.Warnings), "warning"))
	}
	v := validation{true, rules.Problems{}, compiled.Warnings, compiled.Version, len(compiled.Routes), compiled.Unindexed(), file}
	if c.JSON {
		return cmp.Or(printJSON(streams.Out, v), strictErr)
	}
	fmt.Fprint(streams.Err, compiled.Warnings.Annotated())
	if strictErr != nil {
		return strictErr
	}
	counts := terminal.FormatCount(v.Routes, "route") + ", " + terminal.FormatCount(len(compiled.Tests), "test")
	if len(v.Warnings) > 0 {
		counts += ", " + terminal.FormatCount(len(v.Warnings), "warning")
	}
	if len(c.Files) > 1 {
		fmt.Fprintf(streams.Out, "%s: ", file)
	}
	fmt.Fprintf(streams.Out, "valid: %s, version %s\n", counts, v.Version)
	if v.Unindexed >= 100 {
		fmt.Fprintf(streams.Out, "%d routes cannot be indexed, and each adds to the cost of every message\n", v.Unindexed)
	}
	return nil
}
