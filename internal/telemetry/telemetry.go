// Package telemetry tells operators what happened, in logs, metrics and spans.
// None ever holds a payload, an attribute's value, a URL or a secret.
package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/time/rate"

	"github.com/pushsieve/pushsieve/internal/delivery"
	"github.com/pushsieve/pushsieve/internal/pipeline"
	"github.com/pushsieve/pushsieve/internal/telemetry/otlp"
)

// Options configures a Recorder.
type Options struct {
	Logger *slog.Logger
	// LogDecisions adds a line for every message.
	LogDecisions bool
	// Project is the Google Cloud project that traces belong to, if known.
	Project string
}

// Recorder turns events into log lines and metrics. It is safe for concurrent use.
type Recorder struct {
	options  Options
	logger   *slog.Logger
	metrics  *metrics
	exporter *otlp.Exporter // nil unless export is on
	active   atomic.Pointer[pipeline.Pipeline]
	// Each kind of failure hashes to a throttle, so that a flood of one does not hide another.
	throttles [64]throttle
	// warnedTopics is hashed too, which bounds it whatever topics are named.
	warnedTopics [256]atomic.Bool
}

type throttle struct {
	limiter    *rate.Limiter
	suppressed atomic.Int64
}

// New returns a recorder.
func New(o Options) *Recorder {
	r := &Recorder{options: o, logger: o.Logger}
	r.metrics = newMetrics()
	for i := range r.throttles {
		r.throttles[i].limiter = rate.NewLimiter(1, 5)
	}
	return r
}

// Source is the request that an event belongs to.
type Source struct {
	RulesVersion string // "" for the one now serving
	Traceparent  string
}

// RecordResult records the outcome of one message.
func (r *Recorder) RecordResult(source Source, result *pipeline.Result) {
	source.Traceparent = cmp.Or(result.Trace.Parent, source.Traceparent)
	r.metrics.countResult(result)
	r.warnOfUncheckedTopic(source, result.Message.Topic)
	for _, hit := range result.Evaluation.Hits {
		if hit.RuleErr != nil && hit.Route.Shadow {
			r.logThrottled(source, hit.Route.Name, slog.LevelWarn, "a shadow route could not be evaluated",
				newIDField(result), slog.String("route", hit.Route.Name), slog.String("reason", hit.RuleErr.Error()))
		}
	}
	for i := range result.Copies {
		if copyResult := &result.Copies[i]; copyResult.Failure != nil || copyResult.ParkFailure != nil {
			r.logFailedCopy(source, result, copyResult)
		}
	}
	if r.options.LogDecisions {
		r.log(source, slog.LevelInfo, "decision", append(newMessageFields(result), slog.String("outcome", result.Outcome.String()),
			slog.Any("routes", result.Evaluation.Matched()), slog.Any("copies", SummarizeCopies(result)))...)
	}
}

func (r *Recorder) logFailedCopy(source Source, result *pipeline.Result, failed *delivery.Result) {
	level := slog.LevelError
	if isRetryExpected(failed) || failed.Outcome == delivery.Invalid {
		level = slog.LevelWarn
	}
	fields := append(newMessageFields(result),
		slog.String("outcome", failed.Outcome.String()), slog.String("route", failed.Route),
		slog.String("target", failed.TargetName()), slog.String("reason", failed.Reason()),
	)
	if stack := cmp.Or(failed.Failure, failed.ParkFailure).Stack; stack != "" {
		fields = append(fields, slog.String("stack_trace", stack))
	}
	r.logThrottled(source, failed.TargetName()+failed.Outcome.String()+level.String(), level, "not delivered", fields...)
}

// isRetryExpected reports whether a copy failed transiently and will be retried, from the retry topic or by redelivery.
func isRetryExpected(failed *delivery.Result) bool {
	return failed.ParkFailure == nil && failed.Outcome != delivery.DeadLettered && failed.Failure.IsTransient() && failed.Failure.Stack == ""
}

// warnOfUncheckedTopic warns once, since a mistyped topic would otherwise turn its schema off unseen.
func (r *Recorder) warnOfUncheckedTopic(source Source, topic string) {
	if topic != "" && r.active.Load().Rules.SkipsSchemas(topic) && !r.warnedTopics[uint8(xxhash.Sum64String(topic))].Swap(true) {
		r.log(source, slog.LevelWarn, "schemas name other topics, and none this one", slog.String("topic", truncateText(topic)))
	}
}

// Copy is the outcome of one copy, as logs and the console show it.
type Copy struct {
	Route   string `json:"route,omitempty"`
	Target  string `json:"target,omitempty"`
	Outcome string `json:"outcome"`
	Reason  string `json:"reason,omitempty"`
}

// SummarizeCopies lists the outcome of each copy of a message.
func SummarizeCopies(result *pipeline.Result) []Copy {
	copies := make([]Copy, len(result.Copies))
	for i := range result.Copies {
		c := &result.Copies[i]
		copies[i] = Copy{c.Route, c.TargetName(), c.Outcome.String(), c.Reason()}
	}
	return copies
}

func newIDField(result *pipeline.Result) slog.Attr {
	return slog.String("id", truncateText(result.Message.ID))
}

// newMessageFields returns the message's id, and whichever of its topic, subscription and attempt are known.
func newMessageFields(result *pipeline.Result) []slog.Attr {
	fields := append(make([]slog.Attr, 0, 12), newIDField(result))
	if topic := result.Message.Topic; topic != "" {
		fields = append(fields, slog.String("topic", truncateText(topic)))
	}
	if subscription := result.Message.Subscription; subscription != "" {
		fields = append(fields, slog.String("subscription", truncateText(subscription)))
	}
	if result.Attempt > 0 {
		fields = append(fields, slog.Int("attempt", result.Attempt))
	}
	return fields
}

func truncateText(text string) string { return text[:min(len(text), 256)] }

// RecordRejection records a request that was rejected before any message was evaluated.
func (r *Recorder) RecordRejection(source Source, status int, reason string) {
	code := strconv.Itoa(status)
	r.metrics.refusals.WithLabelValues(code).Inc()
	r.logThrottled(source, code, slog.LevelWarn, "request refused", slog.Int("status", status), slog.String("reason", reason))
}

// RecordRulesLoaded records that a version of the rules is now in use.
func (r *Recorder) RecordRulesLoaded(loaded *pipeline.Pipeline) {
	fields := []slog.Attr{slog.Int("routes", len(loaded.Rules.Routes))}
	previous := r.active.Swap(loaded)
	if previous != nil {
		fields = append(fields, slog.String("previous", previous.Rules.Version))
		r.metrics.dropRemovedSeries(loaded)
	}
	r.log(Source{}, slog.LevelInfo, "rules loaded", fields...)
	if warnings := loaded.Rules.Warnings; len(warnings) > 0 && (previous == nil || previous.Rules.Version != loaded.Rules.Version) {
		r.log(Source{}, slog.LevelWarn, "the rules have warnings", slog.Int("count", len(warnings)), slog.String("reason", warnings.Error()))
	}
}

// RecordStartupRetry records that the first read of the rules failed, and will be retried.
func (r *Recorder) RecordStartupRetry(err error) {
	r.log(Source{}, slog.LevelWarn, "waiting for the rules to become readable", slog.String("reason", err.Error()))
}

// RecordReloadFailure records that the rules' source holds nothing usable.
func (r *Recorder) RecordReloadFailure(err error) {
	r.metrics.reloadFailures.Inc()
	r.log(Source{}, slog.LevelError, "reload failed, so the old rules keep serving", slog.String("reason", err.Error()))
}

// RecordPullFailure records that a subscription's stream ended with err, or could not be reopened.
func (r *Recorder) RecordPullFailure(subscription string, err error) {
	r.metrics.pullFailures.WithLabelValues(subscription).Inc()
	r.log(Source{}, slog.LevelError, "cannot pull from the subscription", slog.String("subscription", subscription), slog.String("reason", fmt.Sprint(err)))
}

// RecordDedupFailure records a failure of the dedup store.
func (r *Recorder) RecordDedupFailure(err error) {
	r.metrics.dedupFailures.Inc()
	r.logThrottled(Source{}, "dedup", slog.LevelWarn, "the dedup store failed, so duplicates may be sent", slog.String("reason", err.Error()))
}

// Logger returns a logger for the program's own events, whose lines carry the rules' version like all others.
func (r *Recorder) Logger() *slog.Logger { return r.logger.With("rules", r.getRulesVersion(Source{})) }

// ServeMetrics responds to a Prometheus scrape. stale says that the rules could not be reloaded.
func (r *Recorder) ServeMetrics(w http.ResponseWriter, request *http.Request, stale bool) {
	r.metrics.serveScrape(w, request, state{r.active.Load(), stale})
}

func (r *Recorder) logThrottled(source Source, kind string, level slog.Level, text string, fields ...slog.Attr) {
	t := &r.throttles[xxhash.Sum64String(kind)%uint64(len(r.throttles))]
	if !t.limiter.Allow() {
		t.suppressed.Add(1)
		return
	}
	if n := t.suppressed.Swap(0); n > 0 {
		fields = append(fields, slog.Int64("suppressed", n))
	}
	r.log(source, level, text, fields...)
}

func (r *Recorder) log(source Source, level slog.Level, text string, fields ...slog.Attr) {
	fields = append(append(fields, slog.String("rules", r.getRulesVersion(source))), traceLink(r.options.Project, source.Traceparent)...)
	r.logger.LogAttrs(context.Background(), level, text, fields...)
}

func (r *Recorder) getRulesVersion(source Source) string {
	if active := r.active.Load(); source.RulesVersion == "" && active != nil {
		return active.Rules.Version
	}
	return source.RulesVersion
}
