package cli

import (
	"bufio"
	"context"
	"fmt"

	"github.com/pushsieve/pushsieve/internal/cli/compare"
	"github.com/pushsieve/pushsieve/internal/rules"
)

type diffCmd struct {
	Old     string   `arg:"" help:"The current rules: a file or a gs:// object."`
	New     string   `arg:"" help:"The proposed rules."`
	Files   []string `arg:"" optional:"" name:"file" help:"Message files. The default is standard input."`
	Topic   string   `placeholder:"NAME" help:"The topic of messages that name none, which otherwise skip the schemas of any topic."`
	Summary bool     `help:"Print only the totals by route."`
	JSON    bool     `name:"json" help:"Report as JSON."`
	parametersFlag
}

func (*diffCmd) Help() string {
	return `For each message, + is a route that it gains, - one that it loses, ~ one whose requests or action's result change, ` +
		`and ! one that starts to fail on it. Shadow routes send nothing, so they do not count. ` +
		`The exit status is 0 for no difference, 1 for some, and 2 for bad rules or bad input.

Example:

  pushsieve diff rules.yaml rules.new.yaml traffic.jsonl`
}

func (c *diffCmd) Run(streams Streams) error {
	before, err := c.loadRules(c.Old, rules.Options{Lenient: true, Offline: true})
	if err != nil {
		return err
	}
	after, err := c.loadRules(c.New, rules.Options{Offline: true})
	if err != nil {
		return err
	}
	report := diffReport{out: bufio.NewWriterSize(streams.Out, 64<<10), options: c, routes: map[string]*routeTotals{}}
	in, progressBar := input{streams: streams, topic: c.Topic, ruleSet: after}, newProgress(streams, !c.Summary)
	comparer := compare.New(before, after)
	report.begin()
	for item := range in.readMessages(c.Files) {
		progressBar.add(1)
		changes, err := comparer.Compare(context.Background(), item.Message)
		if err != nil {
			progressBar.end()
			_ = report.out.Flush() // the results so far
			return fmt.Errorf("%s: %w", item.formatLocation(), err)
		}
		report.add(item, changes)
	}
	progressBar.end()
	switch err := report.end(); {
	case err != nil:
		return err
	case in.errorCount > 0:
		return exitInvalid
	case report.differentCount > 0:
		return exitNegative
	}
	return nil
}
