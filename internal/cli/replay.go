package cli

import (
	"fmt"
	"slices"

	"github.com/pushsieve/pushsieve/internal/cli/replay"
	"github.com/pushsieve/pushsieve/internal/delivery/sender"
	"github.com/pushsieve/pushsieve/internal/rules"
)

type replayCmd struct {
	Rules       string      `required:"" placeholder:"FILE" help:"The current rules: a file or a gs:// object."`
	From        string      `required:"" placeholder:"SUBSCRIPTION|FILE" help:"projects/P/subscriptions/S, a message file, or - for standard input."`
	Route       string      `placeholder:"NAME" help:"Send only this route's copies."`
	Records     recordFlags `embed:""`
	Rate        string      `placeholder:"N/s" help:"Send at most this many copies per second (s), minute (m) or hour (h)."`
	DryRun      bool        `help:"Count what would be sent. Send and acknowledge nothing."`
	Topic       string      `placeholder:"NAME" help:"The topic of messages that name none."`
	AnyTarget   bool        `help:"Send a dead letter whose destination is gone to those that its route has now."`
	AnyRoute    bool        `help:"Send one of Pub/Sub's own dead letters to every matching route if its own route is unknown."`
	Firestore   string      `placeholder:"DATABASE" help:"The dedup database, if serve is given it by flag."`
	CallbackURL string      `name:"callback-url" env:"PUSHSIEVE_CALLBACK_URL" placeholder:"URL" help:"For a target with a queue: the service's URL, as serve is given it."`
	TaskAccount string      `env:"PUSHSIEVE_TASK_ACCOUNT" placeholder:"EMAIL" help:"For a target with a queue: the tasks' service account, as serve is given it."`
	Audience    string      `env:"PUSHSIEVE_AUDIENCE" placeholder:"AUD" help:"For a target with a queue: the token audience, if serve is given one."`
	parametersFlag
}

func (*replayCmd) Help() string {
	return `A message is acknowledged only once it is delivered; everything else stays where it is. A dead letter goes only to the destination that missed it. ` +
		`The exit status is 0, 1 if a delivery failed, 2 for bad rules or bad input, or 130 if interrupted.

Examples:

  pushsieve replay --rules rules.yaml --from projects/acme/subscriptions/audit --dry-run
  pushsieve replay --rules rules.yaml --from projects/acme/subscriptions/dead --target billing --since 2h --rate 50/s
  pushsieve replay --rules rules.yaml --from dead.jsonl --route big-orders`
}

func (c *replayCmd) Run(streams Streams) error {
	records, err := c.Records.openRecords(streams, c.From) // first, so that a gs:// object is read as the impersonated account
	if err != nil {
		return err
	}
	replayer := &replay.Replayer{
		Topic: c.Topic, AnyTarget: c.AnyTarget, AnyRoute: c.AnyRoute, DryRun: c.DryRun, Stdout: streams.Out, Stderr: streams.Err,
		Tasks: sender.TaskOptions{CallbackURL: c.CallbackURL, Account: c.TaskAccount, Audience: c.Audience},
	}
	if c.Rate != "" {
		if replayer.Rate, err = replay.ParseRate(c.Rate); err != nil {
			return fmt.Errorf("--rate %q: %w", c.Rate, err)
		}
	}
	if replayer.Rules, err = c.loadRules(c.Rules, rules.Options{Firestore: c.Firestore}); err != nil {
		return err
	}
	if replayer.Route, err = findRoute(replayer.Rules, c.Route); err != nil {
		return err
	}

	ctx, stop := newSignalContext()
	defer stop()
	report, err := replayer.Run(ctx, &records.Reader)
	out := streams.Out
	if !c.DryRun && slices.ContainsFunc(replayer.Rules.Targets, func(t *rules.Target) bool { return t.Address == "-" && report.Copies[t.Name] > 0 }) {
		out = streams.Err // standard output holds messages
	}
	if err = records.printReport(out, report, report.ReadSummary, err); err == nil && report.Messages[replay.Failed] > 0 {
		return exitNegative
	}
	return err
}
