package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/pushsieve/pushsieve/internal/rules"
	"github.com/pushsieve/pushsieve/internal/telemetry"
)

type matchCmd struct {
	Files   []string `arg:"" optional:"" name:"file" help:"Message files. The default is standard input."`
	Filter  *string  `xor:"rule" placeholder:"EXPR" help:"A Pub/Sub filter. An empty one matches everything."`
	SQL     *string  `xor:"rule" name:"sql" placeholder:"EXPR" help:"A SQL rule."`
	Rules   string   `xor:"rule" placeholder:"FILE" help:"A rules file. A message matches if any route would send it."`
	Route   string   `placeholder:"NAME" help:"Only this route of the rules file, which may be a shadow route."`
	Topic   string   `placeholder:"NAME" help:"The topic of messages that name none, which otherwise skip the schemas of any topic."`
	Explain bool     `xor:"output" help:"For every message, print each clause's result and the values it read."`
	Count   bool     `xor:"output" help:"Print only how many matched."`
	JSON    bool     `name:"json" help:"Print a line of JSON for each match, or with --explain for each message."`
	parametersFlag
}

func (*matchCmd) Help() string {
	return `Files hold push envelopes, structured CloudEvents, parked records, or what gcloud prints for a pull with --format=json. ` +
		`The exit status is 0 if some matched, 1 if none did, and 2 for a bad rule or bad input.

Examples:

  pushsieve match --sql "data.total > 900" orders.jsonl
  pushsieve match --filter 'attributes:site' --explain < message.json
  pushsieve match --rules rules.yaml --route big-orders --explain audit.jsonl`
}

func (c *matchCmd) Run(streams Streams) error {
	compiled, err := c.compile()
	if err != nil {
		return err
	}
	only, err := findRoute(compiled, c.Route)
	if err != nil {
		return err
	}
	if len(compiled.ToleratedErrors) > 0 {
		fmt.Fprintf(streams.Err, "%swarning: serve would refuse this\n", compiled.ToleratedErrors.Annotated())
	}

	out := bufio.NewWriterSize(streams.Out, 64<<10)
	streams.In = flushingReader{streams.In, out}
	in, progressBar, matchCount := input{streams: streams, topic: c.Topic, ruleSet: compiled}, newProgress(streams, !c.Count), 0
	for item := range in.readMessages(c.Files) {
		evaluation, err := compiled.Evaluate(context.Background(), item.Message, only)
		if err != nil {
			progressBar.end()
			_ = out.Flush() // the results so far
			return fmt.Errorf("%s: %w", item.formatLocation(), err)
		}
		c.reportFailures(streams.Err, item, &evaluation)
		matched := slices.ContainsFunc(evaluation.Hits, func(h rules.Hit) bool { return h.RuleErr == nil && (!h.Route.Shadow || only != nil) })
		if matched {
			matchCount++
		}
		progressBar.add(1)
		if c.Explain || matched && !c.Count {
			if err := c.print(out, item, &evaluation, matched, compiled); err != nil {
				return err
			}
		}
	}
	progressBar.end()
	if c.Count {
		fmt.Fprintln(out, matchCount)
	}
	switch err := out.Flush(); {
	case err != nil:
		return err
	case in.errorCount > 0:
		return exitInvalid
	case matchCount == 0:
		if telemetry.IsTerminal(streams.Err) && !c.Explain {
			fmt.Fprintln(streams.Err, "nothing matched; --explain says why")
		}
		return exitNegative
	}
	return nil
}

// flushingReader flushes out before each read, so that results from a slow pipe appear promptly.
type flushingReader struct {
	io.Reader
	out *bufio.Writer
}

func (r flushingReader) Read(p []byte) (int, error) {
	_ = r.out.Flush() // the writer keeps its error
	return r.Reader.Read(p)
}

func (c *matchCmd) compile() (*rules.RuleSet, error) {
	lenient, route := rules.Options{Lenient: true, Offline: true}, rules.FlagRoute{To: []string{"-"}}
	switch {
	case c.Rules != "":
		return c.loadRules(c.Rules, lenient)
	case c.SQL != nil && *c.SQL != "":
		route.SQL = *c.SQL
	case c.Filter != nil && *c.Filter != "":
		route.Filter = *c.Filter
	case c.Filter != nil:
		route.SQL = "1=1"
	default:
		return nil, errors.New("no rule: pass --filter EXPR, --sql EXPR or --rules FILE")
	}
	return rules.Compile(route.Config(), lenient)
}

func (c *matchCmd) reportFailures(to io.Writer, item *inputMessage, evaluation *rules.Evaluation) {
	if evaluation.Rejection != nil {
		fmt.Fprintf(to, "%s: refused: %v\n", item.formatLocation(), evaluation.Rejection)
	}
	for _, hit := range evaluation.Hits {
		if hit.RuleErr != nil && c.Rules != "" {
			fmt.Fprintf(to, "%s: route %s: evaluation error: %v\n", item.formatLocation(), hit.Route.Name, hit.RuleErr)
		} else if hit.RuleErr != nil {
			fmt.Fprintf(to, "%s: evaluation error: %v\n", item.formatLocation(), hit.RuleErr)
		}
	}
}
