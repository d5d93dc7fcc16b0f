package suite

import (
	"cmp"
	"fmt"
	"net"
	"runtime"
	"slices"
	"time"

	"github.com/pushsieve/pushsieve/bench/internal/fakegcp"
	"github.com/pushsieve/pushsieve/bench/internal/load"
	"github.com/pushsieve/pushsieve/bench/internal/process"
	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

// entry is one proxy on one job.
type entry struct {
	proxy program
	job   job
}

func (e entry) String() string { return fmt.Sprintf("%s on %s", e.proxy.title, e.job) }

// connections is fewer than was asked for with large messages: pushsieve bounds the bytes in flight, and would refuse some.
func (b *bench) connections(j job) int {
	return max(min(int(40*workload.MB/j.spec.Size), cmp.Or(b.Connections, 32)), 1)
}

// fixture is a fresh process of a proxy, with its load and its backend.
type fixture struct {
	*backend
	stream *workload.Stream
	server *process.Process
	client *load.Client // nil unless the load is sent over HTTP
	source interface {
		Saturate(load.Limit) (load.Run, error)
	}
}

// withFixture starts a fixture, measures it and stops it.
func withFixture[S any](b *bench, e entry, connections int, measure func(*fixture) (S, error)) (sample S, err error) {
	var t fixture
	if t.backend, err = b.startBackend(e); err != nil {
		return sample, err
	}
	defer t.close()
	token, _, err := b.google.Token()
	if err != nil {
		return sample, err
	}
	t.stream = b.getStream(streamKey{spec: e.job.spec, shape: e.job.shape}, token)
	address, err := process.FreeAddress()
	if err != nil {
		return sample, err
	}
	command, err := b.command(e, address, t.backend)
	if err != nil {
		return sample, err
	}
	command.Env = append(command.Env, t.env...)
	runtime.GC() // so that making the messages is not paid for during the run
	if t.server, err = b.start(e.proxy, e.job.String(), command); err != nil {
		return sample, err
	}
	defer t.server.Stop()
	if e.proxy.isPuller() {
		t.source = t.pubsub
	} else if err = t.server.WaitUntilListening(address); err == nil && e.proxy == embedded {
		t.source, err = load.DialHandler(address, load.HandlerLoad{Stream: t.stream, Concurrency: connections}) // it closes with the process
	} else if err == nil {
		if t.client, err = load.Dial(address, t.stream, connections, e.proxy.acceptsH2C() && !e.job.http1); err == nil {
			t.source = t.client
			defer t.client.Close()
		}
	}
	if err == nil {
		sample, err = measure(&t)
	}
	if err != nil {
		err = t.server.WrapError(err)
	}
	return sample, err
}

// streamKey is all that decides a job's stream.
type streamKey struct {
	spec   workload.Spec
	shape  workload.Shape
	isFile bool
}

// getStream keeps the last stream, which the next job mostly shares and which is slow to make for large messages.
func (b *bench) getStream(key streamKey, token string) *workload.Stream {
	switch {
	case key == b.streamKey:
	case key.isFile:
		b.stream = workload.Lines(key.spec, key.shape)
	default:
		b.stream = workload.Requests(key.spec, key.shape, token)
	}
	b.streamKey = key
	return b.stream
}

// command writes the job in the proxy's own terms, and returns how to start it.
func (b *bench) command(e entry, address string, k *backend) (process.Command, error) {
	urls := k.targetURLs
	_, port, _ := net.SplitHostPort(address)
	functionEnv := []string{"FUNCTION_TARGET=Push", "PORT=" + port}
	switch e.proxy {
	case floor:
		return process.Command{Args: []string{"-listen", address, "-to", urls[0]}}, nil
	case subscriber:
		return process.Command{Args: []string{"-subscription", load.Subscription, "-to", urls[0]}}, nil
	case nginx:
		return b.newNginxCommand(e.job, address, urls[0])
	case handwritten:
		file, err := b.write("rules.cel", e.job.celFile())
		return process.Command{Args: []string{"-rules", file, "-to", urls[0]}, Env: functionEnv}, err
	case benthos:
		file, err := b.write("benthos.yaml", e.job.benthosFile(address, urls[0]))
		return process.Command{Args: []string{"run", file}}, err
	}

	file, err := b.write("rules.yaml", k.formatRules())
	if err != nil {
		return process.Command{}, err
	}
	env := []string{"PUSHSIEVE_RULES=" + file}
	if e.job.destination == toQueue {
		env = append(env, "PUSHSIEVE_CALLBACK_URL=http://"+address)
	}
	if e.proxy == pull {
		env = append(env, "PUSHSIEVE_SUBSCRIPTION="+load.Subscription)
	}
	if e.job.audit {
		env = append(env, "PUSHSIEVE_AUDIT="+load.Topic)
	}
	if e.job.checksToken {
		var keysURL string
		_, keysURL, err = b.google.Token()
		env = append(env, "PUSHSIEVE_ALLOW="+fakegcp.Email, "PUSHSIEVE_AUDIENCE="+fakegcp.Audience, "PUSHSIEVE_KEYS_URL="+keysURL)
	}
	if e.proxy == function {
		return process.Command{Env: slices.Concat(env, functionEnv)}, err
	}
	if e.proxy == embedded {
		return process.Command{Env: append(env, "PUSHSIEVE_LISTEN="+address)}, err
	}
	return process.Command{Args: []string{"serve", "--listen", address}, Env: env}, err
}

// saturate sends a run of messages, and waits until the queue, if there is one, has dispatched them.
func (t *fixture) saturate(limit load.Limit) (load.Run, error) {
	run, err := t.source.Saturate(limit)
	start := time.Now()
	err = cmp.Or(err, t.waitForTasks())
	run.Elapsed += time.Since(start)
	return run, err
}

// check returns an error unless the run succeeded and exactly its matching messages were forwarded.
func (t *fixture) check(run load.Run, err error) error {
	if err != nil {
		return err
	}
	return t.backend.check(run.First, run.End, t.stream)
}

// warmUp opens the proxy's own connections and lets its heap settle, for a quarter of a run.
func (t *fixture) warmUp(limit load.Limit) error {
	return t.check(t.saturate(load.Limit{Duration: limit.Duration / 4, Messages: (limit.Messages + 3) / 4}))
}
