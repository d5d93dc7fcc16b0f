// Package cli is the command line: a file for each command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/pushsieve/pushsieve/internal/rules"
)

// Streams are a command's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

type commands struct {
	Demo     demoCmd     `cmd:"" help:"See it work, with sample messages on this machine."`
	Serve    serveCmd    `cmd:"" help:"Run the proxy."`
	Validate validateCmd `cmd:"" help:"Report every problem in a rules file."`
	Test     testCmd     `cmd:"" help:"Run the tests in a rules file."`
	Bundle   bundleCmd   `cmd:"" help:"Print a rules file and all that it refers to as one document."`
	Upload   uploadCmd   `cmd:"" help:"Validate, test and bundle a rules file, and store it in Cloud Storage."`
	Match    matchCmd    `cmd:"" help:"Print the messages that match, like grep."`
	Diff     diffCmd     `cmd:"" help:"Show which messages two rules files would route differently."`
	Inspect  inspectCmd  `cmd:"" help:"Count and show the records on a subscription or in a file."`
	Replay   replayCmd   `cmd:"" help:"Send audited or dead-lettered messages through the current rules."`
	Import   importCmd   `cmd:"" help:"Print a rules file for existing Pub/Sub subscriptions or Service Bus rules."`

	Version kong.VersionFlag `help:"Print the version."`
}

// exit is the error of a command that has already printed its diagnostics.
type exit int

const (
	exitNegative    exit = 1   // nothing matched, a test failed, there are differences
	exitInvalid     exit = 2   // bad rules, input or usage
	exitInterrupted exit = 130 // 128 + SIGINT, as in a shell
)

func (e exit) Error() string { return "exit status " + strconv.Itoa(int(e)) }

// Run runs the command that args name, and returns the exit status.
func Run(args []string, version string, streams Streams) int {
	switch {
	case len(args) == 0:
		args = []string{"--help"}
	case args[0] == "help" || args[0] == "version":
		args = append(args[1:], "--"+args[0])
	}
	parser := kong.Must(new(commands),
		kong.Name("pushsieve"),
		kong.Description("A filtering proxy for Pub/Sub push and CloudEvents. To see it work, run: pushsieve demo"),
		kong.Vars{"version": "pushsieve " + version},
		kong.Writers(streams.Out, streams.Err),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.WithHyphenPrefixedParameters(true), // a filter may start with -
	)
	parsed, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(streams.Err, "pushsieve: %v\nRun it with --help for usage.\n", err)
		return int(exitInvalid)
	}
	if err := parsed.Run(streams); err != nil {
		return int(printError(streams.Err, err))
	}
	return 0
}

// printError prints err unless it is an exit, and returns its exit status.
func printError(out io.Writer, err error) exit {
	if status, ok := errors.AsType[exit](err); ok {
		return status
	}
	if problems, ok := errors.AsType[rules.Problems](err); ok {
		fmt.Fprint(out, problems.Annotated())
	} else {
		fmt.Fprintln(out, "pushsieve:", err)
	}
	return exitInvalid
}

// newSignalContext returns a context that the first SIGINT or SIGTERM cancels. A second signal terminates the process.
func newSignalContext() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
