package telemetry

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pushsieve/pushsieve/internal/delivery"
	"github.com/pushsieve/pushsieve/internal/delivery/reason"
	"github.com/pushsieve/pushsieve/internal/pipeline"
)

type metrics struct {
	registry
	byOutcome [delivery.OutcomeCount]prometheus.Counter // spares every message a lookup

	refusals, matches, routeErrors, suppressed, deliveries *counterSet
	pullFailures                                           *counterSet
	latency                                                *histogramSet
	decodeErrors                                           prometheus.Counter
	reloadFailures, dedupFailures                          prometheus.Counter
	exportFailures, droppedSpans                           prometheus.Counter
}

// newMetrics defines each metric once. A first label named route or target has its series dropped with that route or target.
func newMetrics() *metrics {
	m := &metrics{registry: registry{pruners: map[string][]func(func(string) bool){}}}
	messages := m.defineCounter("messages_total", "Messages, by the worst outcome among their copies.", "outcome")
	for outcome := range m.byOutcome {
		m.byOutcome[outcome] = messages.WithLabelValues(delivery.Outcome(outcome).String())
	}
	m.refusals = m.defineCounter("requests_refused_total", "Requests refused before any message was evaluated.", "status")
	m.matches = m.defineCounter("route_matches_total", "Messages that matched, shadow routes included.", "route")
	m.routeErrors = m.defineCounter("route_errors_total", "Messages on which a rule could not be evaluated.", "route")
	m.suppressed = m.defineCounter("route_suppressed_total", "Copies that a route's dedup suppressed.", "route")
	m.deliveries = m.defineCounter("deliveries_total", "Copies, by destination and outcome.", "target", "outcome")
	m.latency = m.defineHistogram("delivery_seconds", "How long destinations took to respond.", []float64{.001, .005, .025, .1, .25, 1, 2.5, 10}, "target")
	m.decodeErrors = m.defineCounter("decode_errors_total", "Messages with a copy that failed because the payload could not be decoded.").WithLabelValues()
	m.pullFailures = m.defineCounter("pull_failures_total", "Failed attempts to pull from a subscription.", "subscription")
	m.reloadFailures = m.defineCounter("rules_reload_failures_total", "Reloads that left the old rules serving.").WithLabelValues()
	m.dedupFailures = m.defineCounter("dedup_store_failures_total", "Failed calls to the dedup store.").WithLabelValues()
	m.exportFailures = m.defineCounter("export_failures_total", "Failed OTLP exports.").WithLabelValues()
	m.droppedSpans = m.defineCounter("spans_dropped_total", "Spans lost to a full queue or a failed export.").WithLabelValues()

	m.defineGauge("rules_info", "The version of the rules that are serving.",
		func(s state, emit emitFunc) { emit(1, s.active.Rules.Version) }, "version")
	m.defineGauge("rules_stale", "1 while the rules' source is broken or unreachable.",
		func(s state, emit emitFunc) { emit(boolToFloat(s.stale)) })
	m.defineGauge("breaker_open", "1 while a destination's breaker is open, or it has asked for a pause.", observeBreakers, "target")
	return m
}

func (m *metrics) countResult(result *pipeline.Result) {
	m.byOutcome[result.Outcome].Inc()
	for _, hit := range result.Evaluation.Hits {
		if hit.RuleErr == nil {
			m.matches.WithLabelValues(hit.Route.Name).Inc()
		} else {
			m.routeErrors.WithLabelValues(hit.Route.Name).Inc()
		}
	}
	if slices.ContainsFunc(result.Copies, hasDecodeError) {
		m.decodeErrors.Inc()
	}
	for i := range result.Copies {
		copyResult := &result.Copies[i]
		if copyResult.Target != nil {
			m.deliveries.WithLabelValues(copyResult.Target.Name, copyResult.Outcome.String()).Inc()
		}
		if copyResult.IsSuppressed {
			m.suppressed.WithLabelValues(copyResult.Route).Inc()
		}
		if copyResult.Duration > 0 {
			m.latency.WithLabelValues(copyResult.Target.Name).Observe(copyResult.Duration.Seconds())
		}
	}
}

func hasDecodeError(result delivery.Result) bool {
	return result.Failure != nil && result.Failure.Code == reason.DecodeError
}

func observeBreakers(s state, emit emitFunc) {
	all := s.active.Destinations().All()
	listed := map[string]bool{}
	for i := range all {
		// Among very many destinations, only the paused ones are listed.
		d := &all[i]
		if paused := d.IsPaused(); (paused || len(all) <= 1000) && !listed[d.Name()] {
			listed[d.Name()] = true
			emit(boolToFloat(paused), d.Name())
		}
	}
}

func boolToFloat(value bool) float64 {
	if value {
		return 1
	}
	return 0
}
