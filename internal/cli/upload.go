package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/pushsieve/pushsieve/internal/cli/terminal"
	"github.com/pushsieve/pushsieve/internal/gcp"
	"github.com/pushsieve/pushsieve/internal/rules"
	"github.com/pushsieve/pushsieve/internal/rules/reload"
	"github.com/pushsieve/pushsieve/internal/rules/rulesfile"
)

const (
	generationReadTimeout = 30 * time.Second
	objectWriteTimeout    = 10 * time.Minute
)

type uploadCmd struct {
	File   string `arg:"" help:"The rules file."`
	Object string `arg:"" help:"The object that serve reads, as gs://BUCKET/OBJECT. It is created if it does not exist."`
	parametersFlag
}

func (*uploadCmd) Help() string {
	return `It writes nothing unless the rules are valid, their tests pass, and the object is as it was when the command started. ` +
		`The exit status is 0, 1 if a test failed or the object changed, or 2 for any other error.

Example:

  pushsieve upload rules.yaml gs://acme-prod-pushsieve-rules/rules.yaml --parameters prod.yaml`
}

func (c *uploadCmd) Run(streams Streams) error {
	object, err := gcp.ParseObject(c.Object)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Object, err)
	}
	// Read first, so that a write by anyone else while this command runs is a conflict.
	storage := gcp.WritableStorage()
	readCtx, cancelRead := context.WithTimeout(context.Background(), generationReadTimeout)
	defer cancelRead()
	generation, err := object.GetGeneration(readCtx, storage)
	if err != nil {
		return fmt.Errorf("reading %s: %w", c.Object, err)
	}
	document, compiled, err := c.buildTestedBundle(streams)
	if err != nil {
		return err
	}

	writeCtx, cancelWrite := context.WithTimeout(context.Background(), objectWriteTimeout)
	defer cancelWrite()
	switch err := object.Write(writeCtx, storage, generation, "application/yaml", document); {
	case gcp.Status(err) == http.StatusPreconditionFailed:
		fmt.Fprintf(streams.Err, "pushsieve: %s changed during this upload, and was not overwritten\nMerge that change, and upload again.\n", c.Object)
		return exitNegative
	case gcp.Status(err)/100 == 4:
		return fmt.Errorf("writing %s: %w", c.Object, err)
	case err != nil:
		return fmt.Errorf("writing %s: %w; the write may have succeeded if pushsieve validate shows version %s there", c.Object, err, compiled.Version)
	}
	fmt.Fprintf(streams.Out, "uploaded %s: %s, %s, version %s\n",
		c.Object, terminal.FormatCount(len(compiled.Routes), "route"), terminal.FormatCount(len(compiled.Tests), "test"), compiled.Version)
	return nil
}

// buildTestedBundle returns the document to store, and the rules that it compiles to.
func (c *uploadCmd) buildTestedBundle(streams Streams) ([]byte, *rules.RuleSet, error) {
	input, err := c.readRules(c.File)
	if err != nil {
		return nil, nil, err
	}
	// The sources are checked first, so that diagnostics have their positions.
	sources, err := loadAndTest(input, streams.Out)
	if err != nil {
		return nil, nil, err
	}
	fmt.Fprint(streams.Err, sources.Warnings.Annotated())
	document, err := input.Bundle(rules.Options{})
	if err != nil {
		return nil, nil, err
	}
	if len(document) > reload.MaxDocumentBytes {
		return nil, nil, fmt.Errorf("the bundle has %d bytes, and serve reads at most %d MiB", len(document), reload.MaxDocumentBytes>>20)
	}
	// Bundle reads the included files again, so the exact bytes to store are checked too.
	compiled, err := loadAndTest(rulesfile.Input{Name: c.Object, Document: document}, streams.Out)
	return document, compiled, err
}

// loadAndTest prints the report of the tests only if one fails, and then returns exitNegative.
func loadAndTest(input rulesfile.Input, out io.Writer) (*rules.RuleSet, error) {
	compiled, err := input.Load(rules.Options{Offline: true})
	if err != nil {
		return nil, err
	}
	report, err := runTests(compiled)
	if err != nil || report.Failed == 0 {
		return compiled, err
	}
	report.print(out)
	fmt.Fprintln(out, "nothing was uploaded")
	return nil, exitNegative
}
