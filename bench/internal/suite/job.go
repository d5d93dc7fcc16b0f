package suite

import (
	"fmt"
	"strings"

	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

// job is a stream of messages and what a proxy must do with them.
type job struct {
	name  string
	spec  workload.Spec
	shape workload.Shape
	rules []workload.Rule
	// http1 replaces h2c inbound, and tls makes the target an HTTP/2 server with TLS.
	http1, tls bool
	features
}

// features are what only pushsieve is asked to do.
type features struct {
	targets     int // how many get each match; 0 means 1
	destination destination
	// More YAML for the top of the rules file, for each target, for each route and for the last route.
	file, target, route, lastRoute string
	checksToken, audit             bool
	// exportPath turns on OTLP export, and is the collector's path that must receive one.
	exportPath string
	// responseBody is what targets respond with.
	responseBody string
	// urlSuffix follows each target's URL.
	urlSuffix string
	// requiredText is text in every delivery that shows that the feature was applied.
	requiredText string
	// dropsPayload is set where a delivery is rightly shorter than the payload.
	dropsPayload bool
}

// The paths of an OTLP collector. With tracesPath every message is sampled.
const metricsPath, tracesPath = "/v1/metrics", "/v1/traces"

func (j job) String() string { return fmt.Sprintf("%s, %s", j.name, j.spec.Size) }

// The jobs that several suites run, on a 1 KB order in a wrapped push.
var (
	attributeJob = job{name: "One attribute rule", spec: workload.Spec{Size: workload.KB}, rules: []workload.Rule{workload.AttributeRule}}
	payloadJob   = job{name: "One payload rule", spec: attributeJob.spec, rules: []workload.Rule{workload.PayloadRule}}
	allMatchJob  = job{name: "Everything matches", spec: workload.Spec{Size: workload.KB, AllMatch: true}, rules: attributeJob.rules}
)

func tenantJob(name string, tenants int) job {
	return job{name: name, spec: workload.Spec{Size: workload.KB, Tenants: tenants}, rules: workload.TenantRules(tenants)}
}

func substringJob(name string, tenants int) job {
	return job{name: name, spec: workload.Spec{Size: workload.KB, Tenants: tenants, HasNote: true}, rules: workload.SubstringRules(tenants)}
}

// encoded returns the job with its payloads in another encoding.
func (j job) encoded(encoding workload.Encoding) job {
	j.spec.Encoding, j.dropsPayload = encoding, true
	return j
}

func (j job) publishesMatches() bool {
	return j.destination == toTopic || j.destination == toRetryTopic
}

func (j job) named(name string) job {
	j.name = name
	return j
}

func (j job) sized(size workload.Size) job {
	j.spec.Size = size
	return j
}

// rulesFile is the job for pushsieve.
func (j job) rulesFile(urls []string) string {
	var text strings.Builder
	switch j.spec.Encoding {
	case workload.Avro:
		fmt.Fprintf(&text, "payloads: [{avro: %s}]\n", j.spec.Family.FormatAvroSchema())
	case workload.PubSubAvro:
		fmt.Fprintf(&text, "payloads: [{pubsub_schema: %s}]\n", workload.SchemaName)
	case workload.Protobuf:
		fmt.Fprintf(&text, "payloads: [{protobuf: {source: '%s'}}]\n", j.spec.Family.FormatProtobufSchema())
	}
	fmt.Fprintf(&text, "%s\ntargets:\n", j.file)
	names := make([]string, len(urls))
	for i, url := range urls {
		names[i] = fmt.Sprint("target-", i)
		fmt.Fprintf(&text, "  %s:\n    url: %q\n    %s\n", names[i], url+j.urlSuffix, j.target)
	}
	text.WriteString("routes:\n")
	for i, rule := range j.rules {
		language, source := "filter", rule.Filter
		if source == "" {
			language, source = "sql", rule.SQL
		}
		fmt.Fprintf(&text, "  - name: route-%d\n    %s: %s\n    to: [%s]\n", i, language, source, strings.Join(names, ", "))
		if j.route != "" {
			fmt.Fprintf(&text, "    %s\n", j.route)
		}
	}
	if j.lastRoute != "" {
		fmt.Fprintf(&text, "    %s\n", j.lastRoute)
	}
	return text.String()
}

// celFile is the job for the hand-written function.
func (j job) celFile() string {
	var text strings.Builder
	for _, rule := range j.rules {
		text.WriteString(rule.CEL + "\n")
	}
	return text.String()
}

// benthosFile is the job for Benthos: one mapping that stops at the first match, with no admin server and no metrics.
func (j job) benthosFile(address, url string) string {
	var cases strings.Builder
	for _, rule := range j.rules {
		fmt.Fprintf(&cases, "          %s => true\n", rule.Bloblang)
	}
	data := "null"
	if strings.HasPrefix(j.rules[0].Bloblang, "$data") {
		data = `this.message.data.decode("base64").parse_json()`
	}
	return fmt.Sprintf(`http: {enabled: false}
logger: {level: WARN}
metrics: {none: {}}
shutdown_timeout: 1s
input:
  http_server: {address: %q, path: /, timeout: 30s}
pipeline:
  processors:
    - mutation: |
        let data = %s
        let matched = match {
%s          _ => false
        }
        root = if !$matched { deleted() }
output:
  http_client:
    url: %s
    headers: {Content-Type: application/json}
    max_in_flight: 64
`, address, data, &cases, url)
}
