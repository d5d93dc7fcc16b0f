package router

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/pushsieve/pushsieve/internal/gcp"
	"github.com/pushsieve/pushsieve/internal/telemetry"
)

// Config holds the settings of `pushsieve serve`. The tags give each its flag, help and environment variable.
// One of Rules, RulesDocument, or Filter or SQL with To must be set; everything else has a default.
type Config struct {
	Rules string `group:"Rules" env:"PUSHSIEVE_RULES" placeholder:"FILE|gs://…" help:"The rules file, which is reloaded when it changes."`
	// RulesDocument is the content of a rules file, for a program that holds its rules in memory.
	RulesDocument string   `kong:"-"`
	Filter        string   `group:"Rules" env:"PUSHSIEVE_FILTER" placeholder:"EXPR" help:"One Pub/Sub filter, in place of a rules file."`
	SQL           string   `group:"Rules" env:"PUSHSIEVE_SQL" name:"sql" placeholder:"EXPR" help:"One SQL rule, in place of a rules file."`
	To            []string `group:"Rules" env:"PUSHSIEVE_TO" sep:"none" placeholder:"DEST" help:"Where that rule's matches go: a URL, projects/P/topics/T, file:PATH or -. Repeatable."`
	Format        string   `group:"Rules" env:"PUSHSIEVE_FORMAT" placeholder:"NAME" help:"Their shape: same, pubsub, unwrapped, cloudevents or cloudevents-structured."`
	Parameters    string   `group:"Rules" env:"PUSHSIEVE_PARAMETERS" placeholder:"FILE" help:"A mapping that overrides the rules' file-wide parameters."`
	// Reload is 10 seconds if zero.
	Reload time.Duration `group:"Rules" env:"PUSHSIEVE_RELOAD" default:"10s" help:"No message is evaluated by rules older than this."`

	Audit      string `group:"Delivery" env:"PUSHSIEVE_AUDIT" placeholder:"DEST" help:"Where non-matches go."`
	Retry      string `group:"Delivery" env:"PUSHSIEVE_RETRY" placeholder:"TOPIC" help:"Where a copy waits while its target is down."`
	DeadLetter string `group:"Delivery" env:"PUSHSIEVE_DEAD_LETTER" placeholder:"DEST" help:"Where a copy goes that can never be delivered."`
	Dedup      string `group:"Delivery" env:"PUSHSIEVE_DEDUP" placeholder:"WINDOW" help:"Skip duplicates of any message id for this long, such as 24h."`
	Firestore  string `group:"Delivery" env:"PUSHSIEVE_FIRESTORE" placeholder:"DATABASE" help:"Share dedup between instances, in projects/P/databases/D."`
	// Deadline is 9 seconds if zero.
	Deadline    time.Duration `group:"Delivery" env:"PUSHSIEVE_DEADLINE" default:"9s" help:"Every request ends within this. Keep it under the ack deadline."`
	CallbackURL string        `group:"Delivery" env:"PUSHSIEVE_CALLBACK_URL" name:"callback-url" placeholder:"URL" help:"This service's URL, which a queue's tasks call back."`
	// TaskAttempts is 50 if zero.
	TaskAttempts int `group:"Delivery" env:"PUSHSIEVE_TASK_ATTEMPTS" default:"50" help:"Dead-letter a queued copy after this many attempts."`

	// Subscription is for `pushsieve serve`. Another program pulls for itself, and calls a [PullHandler].
	Subscription []string `group:"Delivery" env:"PUSHSIEVE_SUBSCRIPTION" sep:"none" placeholder:"NAME" help:"Pull from projects/P/subscriptions/S, which may end in ?topic=T&route=R&ordered=false or ?retry=true. Repeatable."`

	Listen   string   `group:"Access" env:"PUSHSIEVE_LISTEN" placeholder:"ADDR" help:"Where to listen. The default is PORT, or 8080, on loopback; on Cloud Run, or with PORT and an auth setting, on every address."`
	Allow    []string `group:"Access" env:"PUSHSIEVE_ALLOW" placeholder:"EMAIL" help:"Accept Google ID tokens of this service account. Repeatable."`
	Audience string   `group:"Access" env:"PUSHSIEVE_AUDIENCE" placeholder:"AUD" help:"The audience that those tokens must have."`
	KeysURL  string   `group:"Access" env:"PUSHSIEVE_KEYS_URL" name:"keys-url" placeholder:"URL" help:"A JSON Web Key Set to use in place of Google's."`
	Auth     string   `group:"Access" env:"PUSHSIEVE_AUTH" placeholder:"platform|none" help:"Trust Cloud Run's IAM check, or a gateway of your own."`

	RetryAccount string `group:"Access" env:"PUSHSIEVE_RETRY_ACCOUNT" placeholder:"EMAIL" help:"The only service account that may push to /retry."`
	TaskAccount  string `group:"Access" env:"PUSHSIEVE_TASK_ACCOUNT" placeholder:"EMAIL" help:"The service account of a queue's tasks, and the only one that may call /tasks."`

	Log     string `group:"Output" env:"PUSHSIEVE_LOG" default:"failures" enum:"failures,decisions" help:"failures, or decisions for a line a message as well."`
	Console bool   `group:"Output" env:"PUSHSIEVE_CONSOLE" help:"Serve a live console at /console, to this machine only."`
	// Stdout takes the destination "-", and Stderr the logs. They are the process's own if nil.
	Stdout io.Writer `kong:"-"`
	Stderr io.Writer `kong:"-"`
	// Logger, if set, receives the logs in place of Stderr.
	Logger *slog.Logger `kong:"-"`
}

// Address returns where a server with these settings should listen.
func (c *Config) Address() string {
	port, host := os.Getenv("PORT"), "127.0.0.1"
	if hasAuth := c.Auth != "" || len(c.Allow) > 0; gcp.IsCloudRunService() || hasAuth && port != "" {
		host = ""
	}
	return cmp.Or(c.Listen, net.JoinHostPort(host, cmp.Or(port, "8080")))
}

func (c *Config) setDefaults() {
	c.Deadline, c.Reload = cmp.Or(c.Deadline, 9*time.Second), cmp.Or(c.Reload, 10*time.Second)
	c.TaskAttempts = cmp.Or(c.TaskAttempts, defaultTaskAttempts)
	c.Stdout, c.Stderr = cmp.Or[io.Writer](c.Stdout, os.Stdout), cmp.Or[io.Writer](c.Stderr, os.Stderr)
	if c.Logger == nil {
		c.Logger = telemetry.NewLogger(c.Stderr)
	}
}

func (c *Config) validate() error {
	hasRule, hasDocument := c.Filter != "" || c.SQL != "", c.Rules != "" || c.RulesDocument != ""
	_, _, listenErr := net.SplitHostPort(c.Address())
	switch {
	case listenErr != nil:
		return errors.New("--listen takes HOST:PORT, such as 127.0.0.1:8080")
	case c.Parameters != "" && !hasDocument:
		return errors.New("--parameters overrides the parameters of a rules file, so it needs --rules")
	case c.Rules != "" && c.RulesDocument != "":
		return errors.New("set either Rules or RulesDocument, not both")
	case hasDocument && (hasRule || len(c.To) > 0 || c.Format != ""):
		return errors.New("--rules cannot be combined with --filter, --sql, --to or --format: write that route in the file")
	case !hasDocument && !hasRule:
		return errors.New("no rules: pass --rules FILE, or --filter or --sql with --to (or set PUSHSIEVE_RULES, PUSHSIEVE_FILTER, …); --sql 1=1 matches everything")
	case c.Filter != "" && c.SQL != "":
		return errors.New("pass either --filter or --sql, not both")
	case hasRule && len(c.To) == 0:
		return errors.New("the rule has no destination: pass --to (or set PUSHSIEVE_TO)")
	case c.Deadline < 0 || c.Reload < 0:
		return errors.New("--deadline and --reload cannot be negative")
	case c.Console && gcp.IsOnCloudRun():
		return errors.New("--console shows payloads, so it is for your own machine and not for Cloud Run")
	}
	return c.validateTaskOptions()
}
