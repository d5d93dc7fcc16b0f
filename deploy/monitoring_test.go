package deploy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/monitoring/dashboard/apiv1/dashboardpb"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/pushsieve/pushsieve/internal/delivery"
	"github.com/pushsieve/pushsieve/internal/telemetry"
	"github.com/pushsieve/pushsieve/internal/testkit"
)

// listQueries returns the PromQL queries and the Cloud Monitoring filters of the dashboard and the alerts.
func (s state) listQueries(t *testing.T) (queries, filters []string) {
	t.Helper()
	// Decoding into Google's own type rejects an unknown field or enum value.
	var dashboard dashboardpb.Dashboard
	testkit.Must(t, protojson.Unmarshal([]byte(s.getSingleResource(t, "google_monitoring_dashboard").text("dashboard_json")), &dashboard))
	for _, widget := range dashboard.GetGridLayout().GetWidgets() {
		for _, dataSet := range widget.GetXyChart().GetDataSets() {
			query := dataSet.GetTimeSeriesQuery()
			queries = append(queries, query.GetPrometheusQuery())
			if filter := query.GetTimeSeriesFilter(); filter != nil {
				filters = append(filters, filter.GetFilter()+" "+strings.Join(filter.GetAggregation().GetGroupByFields(), " "))
			}
		}
	}
	for _, r := range s {
		queries = append(queries, r.text("conditions.condition_prometheus_query_language.query"))
		filters = append(filters, r.text("conditions.condition_threshold.filter"))
	}
	isEmpty := func(text string) bool { return text == "" }
	return slices.DeleteFunc(queries, isEmpty), slices.DeleteFunc(filters, isEmpty)
}

var (
	// A token is a string, a number or duration, or an identifier (the submatch).
	promQLToken    = regexp.MustCompile(`"[^"]*"|[0-9][\w.]*|([A-Za-z_]\w*)`)
	outcomeMatcher = regexp.MustCompile(`outcome=~?"([^"]*)"`)
	promQLKeywords = strings.Fields("avg_over_time by histogram_quantile max max_over_time offset or rate sum topk")
)

// checkQuery returns an error unless query reads one exported metric, by labels and outcomes that it has.
func checkQuery(query string) error {
	labelsBySeries := map[string][]string{}
	for _, metric := range telemetry.ListMetrics() {
		if metric.Kind == "histogram" {
			labelsBySeries[metric.Name+"_bucket"] = append(slices.Clone(metric.Labels), "le")
		} else {
			labelsBySeries[metric.Name] = metric.Labels
		}
	}
	name := regexp.MustCompile(`pushsieve_\w+`).FindString(query)
	labels, isExported := labelsBySeries[name]
	if !isExported {
		return fmt.Errorf("the program exports no metric %q", name)
	}
	// Managed Service for Prometheus derives project_id and job from the OTLP resource.
	identifiers := slices.Concat(promQLKeywords, labels, []string{name, "project_id", "job"})
	for _, token := range promQLToken.FindAllStringSubmatch(query, -1) {
		if token[1] != "" && !slices.Contains(identifiers, token[1]) {
			return fmt.Errorf("%s has no label %q", name, token[1])
		}
	}
	var outcomes []string
	for outcome := range delivery.OutcomeCount {
		outcomes = append(outcomes, delivery.Outcome(outcome).String())
	}
	for _, matcher := range outcomeMatcher.FindAllStringSubmatch(query, -1) {
		for outcome := range strings.SplitSeq(matcher[1], "|") {
			if !slices.Contains(outcomes, outcome) {
				return fmt.Errorf("there is no outcome %q", outcome)
			}
		}
	}
	return nil
}

func TestQueriesReadMetricsThatTheProgramExports(t *testing.T) {
	s := moduleState(t, "everything")
	env := s.deployment(t).Env
	selector := fmt.Sprintf(`{project_id=%q, job=%q`, env["GOOGLE_CLOUD_PROJECT"], env["OTEL_SERVICE_NAME"])
	queries, _ := s.listQueries(t)
	if len(queries) != 9 {
		t.Errorf("found %d queries, expected six charts and three alerts", len(queries))
	}
	pullQueries, _ := moduleState(t, "pull").listQueries(t)
	if len(pullQueries) != 10 {
		t.Errorf("found %d queries in pull mode, expected one more alert", len(pullQueries))
	}
	queries = append(queries, pullQueries...)
	for _, query := range queries {
		if err := checkQuery(query); err != nil {
			t.Errorf("%s: %v", query, err)
		}
		if strings.Count(query, selector) != strings.Count(query, "pushsieve_") {
			t.Errorf("%s does not limit each series to %s}", query, selector)
		}
	}
}

func TestQueryCheckRejectsUnknownNames(t *testing.T) {
	for _, query := range []string{
		`rate(pushsieve_messages[10m])`,
		`rate(pushsieve_delivery_seconds[10m])`,
		`sum by (route) (rate(pushsieve_messages_total[10m]))`,
		`pushsieve_rules_stale{target="a"}`,
		`pushsieve_deliveries_total{outcome=~"retrying|failed"}`,
	} {
		if checkQuery(query) == nil {
			t.Errorf("%s passed", query)
		}
	}
}

func TestFiltersReadMetricsThatGoogleExports(t *testing.T) {
	// From https://cloud.google.com/monitoring/api/metrics_gcp. All three are gauges.
	resources := map[string]struct{ resourceType, label string }{
		"pubsub.googleapis.com/subscription/num_undelivered_messages":   {"pubsub_subscription", "subscription_id"},
		"pubsub.googleapis.com/subscription/oldest_unacked_message_age": {"pubsub_subscription", "subscription_id"},
		"cloudtasks.googleapis.com/queue/depth":                         {"cloud_tasks_queue", "queue_id"},
	}
	_, filters := moduleState(t, "everything").listQueries(t)
	if len(filters) != 7 {
		t.Errorf("found %d filters, expected four charts and three alerts", len(filters))
	}
	pattern := regexp.MustCompile(`^resource.type = "(\w+)" AND metric.type = "([^"]+)" AND resource.labels`)
	for _, filter := range filters {
		match := pattern.FindStringSubmatch(filter)
		if match == nil || resources[match[2]].resourceType != match[1] {
			t.Errorf("%s names an unknown metric or resource type", filter)
		} else if label := resources[match[2]].label; strings.Count(filter, "labels.") != strings.Count(filter, "labels."+label) {
			t.Errorf("%s names a label other than %s", filter, label)
		}
	}
}

func TestEveryAlertHasARunbookEntry(t *testing.T) {
	page := strings.ToLower(testkit.ReadFile(t, root, "docs/operating.md"))
	for _, r := range slices.Concat(moduleState(t, "everything"), moduleState(t, "pull")) {
		if r.Type == "google_monitoring_alert_policy" {
			if title, _, _ := strings.Cut(r.text("conditions.display_name"), " ("); !strings.Contains(page, "| "+title+" |") {
				t.Errorf("docs/operating.md has no runbook row for %q", title)
			}
		}
	}
}
