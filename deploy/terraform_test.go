package deploy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/pushsieve/pushsieve/internal/testkit"
)

// state is the resources that one run of tests/pipeline.tftest.hcl left.
type state []resource

type resource struct {
	Address, Type string
	Values        map[string]any
}

// get follows a dotted path into a resource. A nested block stands for its first
// element, and whatever is missing is nil.
func (r resource) get(path string) any {
	var value any = r.Values
	for key := range strings.SplitSeq(path, ".") {
		if blocks, ok := value.([]any); ok && len(blocks) > 0 {
			value = blocks[0]
		}
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

func (r resource) text(path string) string {
	if value := r.get(path); value != nil {
		return fmt.Sprint(value)
	}
	return ""
}

func (r resource) list(path string) []any {
	list, _ := r.get(path).([]any)
	return list
}

var moduleStates = sync.OnceValues(func() (map[string]state, error) {
	cmd := exec.Command("terraform", "test", "-json", "-verbose", "-filter="+filepath.Join("tests", "pipeline.tftest.hcl"))
	cmd.Dir = "terraform"
	out, failure := cmd.Output()

	states := map[string]state{}
	var problems []string
	for line := range bytes.Lines(out) {
		var event struct {
			Run        string `json:"@testrun"`
			Diagnostic *struct{ Summary, Detail string }
			State      *struct {
				Root struct{ Resources state } `json:"root_module"`
			} `json:"test_state"`
		}
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, err
		}
		if event.State != nil {
			states[event.Run] = event.State.Root.Resources
		}
		if event.Diagnostic != nil {
			problems = append(problems, event.Diagnostic.Summary+": "+event.Diagnostic.Detail)
		}
	}
	if failure != nil {
		return nil, fmt.Errorf("terraform test: %w\n%s", failure, strings.Join(problems, "\n"))
	}
	return states, nil
})

// moduleState applies the module against a mocked provider.
func moduleState(t *testing.T, run string) state {
	t.Helper()
	skipIfShort(t)
	requireTool(t, "terraform")
	// The test does not run init itself, which would use the network.
	_, err := os.Stat("terraform/.terraform/providers")
	testkit.RequireTool(t, "the provider that `terraform -chdir=deploy/terraform init` installs", err == nil)
	testkit.Binary(t) // It also makes `go test` rerun when a file of the module changes.

	states, err := moduleStates()
	testkit.Must(t, err)
	if len(states[run]) == 0 {
		t.Fatalf("the run %q left no state", run)
	}
	return states[run]
}

func (s state) getSingleResource(t *testing.T, kind string) resource {
	t.Helper()
	found := slices.DeleteFunc(slices.Clone(s), func(r resource) bool { return r.Type != kind })
	if len(found) != 1 {
		t.Fatalf("the module made %d of %s, expected one", len(found), kind)
	}
	return found[0]
}

// grantResourceAttribute names, for each kind of grant that the module may make, the attribute
// that holds its resource.
var grantResourceAttribute = map[string]string{
	"google_cloud_run_v2_service_iam_binding": "name",
	"google_cloud_run_v2_service_iam_member":  "name",
	"google_cloud_tasks_queue_iam_member":     "name",
	"google_pubsub_schema_iam_member":         "schema",
	"google_project_iam_member":               "condition.expression",
	"google_pubsub_subscription_iam_member":   "subscription",
	"google_pubsub_topic_iam_member":          "topic",
	"google_secret_manager_secret_iam_member": "secret_id",
	"google_service_account_iam_member":       "service_account_id",
	"google_storage_bucket_iam_member":        "bucket",
}

// readContainer reads the container of a service or a worker pool.
func (r resource) readContainer() container {
	c := container{Env: map[string]string{}, Secrets: map[string]string{}}
	for _, arg := range r.list("template.containers.args") {
		c.Args = append(c.Args, arg.(string))
	}
	for _, values := range r.list("template.containers.env") {
		env := resource{Values: values.(map[string]any)}
		if secret := env.text("value_source.secret_key_ref.secret"); secret != "" {
			c.Secrets[env.text("name")] = secret + ":" + env.text("value_source.secret_key_ref.version")
		} else {
			c.Env[env.text("name")] = env.text("value")
		}
	}
	return c
}

func (s state) deployment(t *testing.T) deployment {
	t.Helper()
	w := newDeployment()
	service := s.getSingleResource(t, "google_cloud_run_v2_service")
	w.Service = service.text("name")
	w.Account = service.text("template.service_account")
	w.Timeout = parseDuration(service.text("template.timeout"))
	w.H2C = service.get("template.containers.ports.name") == "h2c"
	w.Internal = service.get("ingress") == "INGRESS_TRAFFIC_INTERNAL_ONLY"
	w.ChecksIAM = service.get("invoker_iam_disabled") == false
	w.container = service.readContainer()

	for _, r := range s {
		switch {
		case r.Type == "google_pubsub_topic":
			w.Topics["projects/"+r.text("project")+"/topics/"+r.text("name")] = true
		case r.Type == "google_pubsub_subscription":
			attempts, _ := strconv.Atoi(r.text("dead_letter_policy.max_delivery_attempts"))
			w.Subscriptions[r.text("name")] = subscription{
				Topic:        r.text("topic"),
				Endpoint:     r.text("push_config.push_endpoint"),
				Account:      r.text("push_config.oidc_token.service_account_email"),
				Audience:     r.text("push_config.oidc_token.audience"),
				DeadLetter:   r.text("dead_letter_policy.dead_letter_topic"),
				Attempts:     attempts,
				AckDeadline:  parseDuration(r.text("ack_deadline_seconds") + "s"),
				Retention:    parseDuration(r.text("message_retention_duration")),
				MinBackoff:   parseDuration(r.text("retry_policy.minimum_backoff")),
				MaxBackoff:   parseDuration(r.text("retry_policy.maximum_backoff")),
				NeverExpires: r.get("expiration_policy.ttl") == "",
				Ordered:      r.get("enable_message_ordering") == true,
			}
		case strings.Contains(r.Type, "_iam_"):
			on := r.text(grantResourceAttribute[r.Type])
			if strings.HasPrefix(r.Address, "google_project_iam_member.telemetry[") {
				on = r.text("project")
			}
			if on == "" {
				t.Errorf("%s is not limited to one resource", r.Address)
			}
			for _, member := range append(r.list("members"), r.get("member")) {
				if member != nil {
					w.grant(r.text("role"), member.(string), strings.TrimSuffix(on, `"`))
				}
			}
		}
	}
	return w
}

// Terraform's own tests cannot list resources, so they would miss a grant added later.
func TestModuleGrantsTheseRolesAndNoOthers(t *testing.T) {
	const (
		runtime = "serviceAccount:pushsieve-run@acme-prod.iam.gserviceaccount.com"
		push    = "pushsieve-push@acme-prod.iam.gserviceaccount.com"
		task    = "pushsieve-task@acme-prod.iam.gserviceaccount.com"
		agent   = "serviceAccount:service-123456789@gcp-sa-pubsub.iam.gserviceaccount.com"
	)
	expected := newDeployment()
	for _, g := range []struct{ member, role, resources string }{
		{runtime, "storage.objectViewer", "acme-prod-pushsieve-rules"},
		{runtime, "pubsub.publisher", "pushsieve-dead pushsieve-retry pushsieve-retry-analytics pushsieve-audit archive"},
		{runtime, "monitoring.metricWriter", "acme-prod"},
		{runtime, "telemetry.tracesWriter", "acme-prod"},
		{runtime, "serviceusage.serviceUsageConsumer", "acme-prod"},
		{runtime, "pubsub.viewer", "order"},
		{runtime, "cloudtasks.enqueuer", "pushsieve-partner"},
		{runtime, "iam.serviceAccountUser", task},
		{"serviceAccount:" + task, "run.invoker", "pushsieve"},
		{runtime, "run.invoker", "billing"},
		{runtime, "secretmanager.secretAccessor", "hook-token shared"},
		{runtime, "datastore.user", "pushsieve-dedup"},
		{"serviceAccount:" + push, "run.invoker", "pushsieve"},
		{"serviceAccount:app@acme-prod.iam.gserviceaccount.com", "run.invoker", "pushsieve"},
		{agent, "iam.serviceAccountTokenCreator", push},
		{agent, "pubsub.publisher", "pushsieve-dead"},
		{agent, "pubsub.subscriber", "pushsieve-from-orders pushsieve-from-payments pushsieve-from-retry pushsieve-retry pushsieve-retry-analytics"},
	} {
		for on := range strings.FieldsSeq(g.resources) {
			expected.grant("roles/"+g.role, g.member, on)
		}
		if !strings.Contains(testkit.ReadFile(t, root, "docs/deployment.md"), "`roles/"+g.role+"`") {
			t.Errorf("docs/deployment.md does not explain roles/%s", g.role)
		}
	}

	got := moduleState(t, "everything").deployment(t).Grants
	for grant := range got {
		if !expected.Grants[grant] {
			t.Errorf("unexpected: %s", grant)
		}
	}
	for grant := range expected.Grants {
		if !got[grant] {
			t.Errorf("missing: %s", grant)
		}
	}
}

func TestNewRulesChangeOnlyTheRulesObject(t *testing.T) {
	before, after := moduleState(t, "defaults"), moduleState(t, "new_rules")
	if len(before) != len(after) {
		t.Fatalf("%d resources became %d", len(before), len(after))
	}
	var changed []string
	for i := range before {
		// The mock invents a data source's values anew each time.
		if !strings.HasPrefix(after[i].Address, "data.") && !reflect.DeepEqual(before[i], after[i]) {
			changed = append(changed, after[i].Address)
		}
	}
	if expected := []string{"google_storage_bucket_object.rules"}; !slices.Equal(changed, expected) {
		t.Errorf("changed %q, expected %q", changed, expected)
	}
}

// Terraform destroys a resource whose address changes, and replaces one whose name or topic does.
func TestStatefulResourcesKeepTheirReleasedAddresses(t *testing.T) {
	identities := map[string]string{}
	for _, r := range moduleState(t, "everything") {
		identities[r.Address] = strings.TrimSpace(r.text("name") + " " + r.text("topic"))
	}
	for address, expected := range map[string]string{
		`google_cloud_run_v2_service.this`:               "pushsieve",
		`google_storage_bucket.rules`:                    "acme-prod-pushsieve-rules",
		`google_firestore_database.dedup[0]`:             "pushsieve-dedup",
		`google_pubsub_topic.this["audit"]`:              "pushsieve-audit",
		`google_pubsub_topic.this["dead"]`:               "pushsieve-dead",
		`google_pubsub_topic.this["retry"]`:              "pushsieve-retry",
		`google_pubsub_subscription.kept["audit"]`:       "pushsieve-audit projects/acme-prod/topics/pushsieve-audit",
		`google_pubsub_subscription.kept["dead"]`:        "pushsieve-dead projects/acme-prod/topics/pushsieve-dead",
		`google_pubsub_subscription.push["retry"]`:       "pushsieve-retry projects/acme-prod/topics/pushsieve-retry",
		`google_pubsub_subscription.push["from-orders"]`: "pushsieve-from-orders " + orders,
	} {
		if identities[address] != expected {
			t.Errorf("%s is %q, expected %q", address, identities[address], expected)
		}
	}
}

func TestEveryVariableIsDocumented(t *testing.T) {
	page := testkit.ReadFile(t, root, "docs/deployment.md")
	files, _ := filepath.Glob("terraform/*.tf")
	if len(files) == 0 {
		t.Fatal("found no Terraform files")
	}
	for _, file := range files {
		for _, match := range regexp.MustCompile(`(?m)^variable "(\w+)"`).FindAllStringSubmatch(testkit.ReadFile(t, file), -1) {
			if !strings.Contains(page, "`"+match[1]+"`") {
				t.Errorf("docs/deployment.md does not mention the variable %s", match[1])
			}
		}
	}
}

func TestExampleRulesPassTheirTests(t *testing.T) {
	for _, example := range []string{"minimal", "full"} {
		rules := filepath.Join("terraform", "examples", example, "rules.yaml")
		if out, err := exec.Command(testkit.Binary(t), "test", rules).CombinedOutput(); err != nil {
			t.Errorf("pushsieve test %s: %v\n%s", rules, err, out)
		}
	}
}
