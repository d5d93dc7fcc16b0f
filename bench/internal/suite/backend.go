package suite

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/pushsieve/pushsieve/bench/internal/fakegcp"
	"github.com/pushsieve/pushsieve/bench/internal/load"
	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

// destination is the kind of target that a job's matches go to.
type destination int

const (
	toURL        destination = iota
	toGoogleAPI              // a URL under googleapis.com, which the receiver serves as an HTTPS proxy
	toQueue                  // a URL, through Cloud Tasks
	toTopic                  // load.Topic
	toRetryTopic             // load.Topic, since the URL returns 503
)

// servicesPlaceholder stands in a job's YAML for the URL of its load.Services.
const servicesPlaceholder = "SERVICES"

// backend holds the targets and the mocks that one process calls.
type backend struct {
	job      job
	receiver *load.Receiver
	services *load.Services
	pubsub   *load.PubSub   // nil unless the job publishes or pulls
	tasks    *fakegcp.Tasks // nil unless the job has a queue
	// targetURLs and env direct the process to these.
	targetURLs, env []string
}

func (b *bench) startBackend(e entry) (_ *backend, err error) {
	j := e.job
	expect := load.Expect{Targets: j.targets, Proof: j.requiredText, ResponseBody: j.responseBody}
	if !j.dropsPayload {
		expect.MinBody = int(j.spec.Size)
	}
	k := &backend{job: j}
	if k.receiver, err = load.NewReceiver(expect); err != nil {
		return nil, err
	}
	k.services = load.NewServices(j.spec.Family)
	defer func() {
		if err != nil {
			k.close()
		}
	}()
	servicesHost := k.services.Listener.Addr().String()
	if j.tls {
		certificate, proxyURL := k.receiver.ServeTLS(j.destination == toGoogleAPI)
		certificatePath, err := b.write("ca.pem", certificate)
		if err != nil {
			return nil, err
		}
		k.env = append(k.env, "SSL_CERT_FILE="+certificatePath, "HTTPS_PROXY="+proxyURL, "NO_PROXY=", "no_proxy=")
	}
	k.targetURLs = k.receiver.URLs()
	switch j.destination {
	case toGoogleAPI: // the directories hide the user's own credentials
		k.env = append(k.env, "GCE_METADATA_HOST="+servicesHost, "HOME="+b.tempDir, "CLOUDSDK_CONFIG="+b.tempDir)
	case toQueue:
		k.tasks = fakegcp.StartTasks()
		k.env = append(k.env, "CLOUD_TASKS_EMULATOR_HOST="+k.tasks.Host)
	case toTopic:
		k.targetURLs = []string{load.Topic}
	case toRetryTopic:
		k.targetURLs = []string{k.services.URL + "/unavailable"}
	}
	pubsubHost := servicesHost
	if j.audit || j.publishesMatches() || e.proxy.isPuller() {
		if k.pubsub, err = load.NewPubSub(j.spec); err != nil {
			return nil, err
		}
		pubsubHost = k.pubsub.Address
	}
	k.env = append(k.env, "PUBSUB_EMULATOR_HOST="+pubsubHost, "STORAGE_EMULATOR_HOST="+servicesHost)
	if j.exportPath != "" {
		k.env = append(k.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+k.services.URL)
	}
	if j.exportPath == tracesPath {
		k.env = append(k.env, "OTEL_TRACES_SAMPLER=always_on")
	}
	k.env = slices.Clip(k.env)
	return k, nil
}

func (k *backend) close() {
	if k.tasks != nil {
		k.tasks.Close()
	}
	if k.pubsub != nil {
		k.pubsub.Close()
	}
	k.services.Close()
	k.receiver.Close()
}

// formatRules returns the job's rules file for this backend.
func (k *backend) formatRules() string {
	return strings.ReplaceAll(k.job.rulesFile(k.targetURLs), servicesPlaceholder, k.services.URL)
}

// waitForTasks returns once the queue, if there is one, is empty.
func (k *backend) waitForTasks() error {
	if k.tasks == nil {
		return nil
	}
	return k.tasks.WaitUntilEmpty()
}

// check returns an error unless, of the messages from first up to end, exactly the matching ones were forwarded.
func (k *backend) check(first, end int, stream *workload.Stream) error {
	if k.job.publishesMatches() {
		return k.pubsub.CheckPublished(first, end, stream.ShouldMatch)
	}
	err := k.receiver.Check(first, end, stream.ShouldMatch)
	switch {
	case k.job.audit:
		return cmp.Or(err, k.pubsub.CheckPublished(first, end, func(number int) bool { return !stream.ShouldMatch(number) }))
	case k.job.exportPath != "" && len(k.services.GetLastBody(k.job.exportPath)) == 0:
		return errors.New("nothing was exported to " + k.job.exportPath)
	case k.tasks != nil && len(k.tasks.ListTasks()) != end:
		return errors.New("the queue does not have one task for each message")
	}
	return err
}
