package suite

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pushsieve/pushsieve/bench/internal/process"
	"github.com/pushsieve/pushsieve/bench/internal/report"
	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

// commandRun is one run of a command on a job's messages.
type commandRun struct {
	bench *bench
	*backend
	stream       *workload.Stream
	messageCount int
	rulesPath    string
}

// runCommands times every feature through match or replay, and then each command.
func (b *bench) runCommands() {
	if !b.isSelected(pushsieve) {
		return
	}
	b.startupCPU = b.measureStartupCPU()
	note := fmt.Sprintf("CPU time per message in µs, less the %s ms that any command takes to start.", report.Number(microseconds(b.startupCPU)/1000))
	for _, section := range listFeatures() {
		command, measure := "match", newCommandMeasure(20_000, (*commandRun).runMatch)
		if section.rows[0].job.spec.AllMatch {
			command, measure = "replay", newCommandMeasure(2000, (*commandRun).runReplay)
		}
		b.printMatrix(command+": "+section.title, note, adaptRows(section.rows, func(r *row) bool {
			j := &r.job
			if r.measure = measure; j.spec.Encoding == workload.Firestore {
				j.shape = workload.BinaryInPubSub // a file has no headers
			}
			isServerOnly := j.checksToken || j.audit || j.exportPath != "" || j.destination == toRetryTopic
			return j.shape.IsInMessageFiles() && !isServerOnly
		}))
	}

	records := job{shape: workload.Parked, rules: []workload.Rule{workload.AllMatchRule}}
	newCommandRow := func(name string, j job, maxMessageCount int, run func(*commandRun) (process.Usage, error)) row {
		return row{entry: entry{pushsieve, j.named(name)}, measure: newCommandMeasure(maxMessageCount, run)}
	}
	b.printMatrix("Commands that read messages", note+" One message in ten matches, or is selected.", []row{
		newCommandRow("match", attributeJob, 200_000, (*commandRun).runMatch),
		newCommandRow("match --explain, payload rule", payloadJob, 10_000, (*commandRun).runExplain),
		newCommandRow("diff", attributeJob, 100_000, (*commandRun).runDiff),
		newCommandRow("replay", attributeJob, 20_000, (*commandRun).runReplay),
		newCommandRow("replay, with selection and --rate", records, 20_000, (*commandRun).runSelectiveReplay),
		newCommandRow("inspect", records, 50_000, (*commandRun).runInspect),
		newCommandRow("test, a file for each message", payloadJob, 5000, (*commandRun).runTest),
	})
	b.printMatrix("Commands that read rules or an export", "CPU time per run in µs, start-up included, by the size of the file, which has at least one route.", listFileCommands())
}

// measureStartupCPU returns the least CPU time of several runs of a command that does nothing.
func (b *bench) measureStartupCPU() time.Duration {
	var samples []time.Duration
	for range 5 {
		_, usage, err := b.runToEnd(job{name: "--version"}, nil, "--version")
		if err != nil {
			b.fail("--version", err)
		}
		samples = append(samples, usage.CPU)
	}
	return slices.Min(samples)
}

// newCommandMeasure returns a row's measure function. Large messages are fewer than maxMessageCount.
func newCommandMeasure(maxMessageCount int, run func(*commandRun) (process.Usage, error)) func(*bench, job) (cost, error) {
	return func(b *bench, j job) (_ cost, err error) {
		c := &commandRun{bench: b, stream: b.getStream(streamKey{j.spec, j.shape, true}, "")}
		bytesPerRun := workload.Size(maxMessageCount) * 1500
		c.messageCount = cmp.Or(b.Messages, min(maxMessageCount, int(max(bytesPerRun, 40*workload.MB)/j.spec.Size)), 1)
		c.messageCount += (c.stream.RunMultiple - c.messageCount%c.stream.RunMultiple) % c.stream.RunMultiple
		if c.backend, err = b.startBackend(entry{pushsieve, j}); err != nil {
			return cost{}, err
		}
		defer c.close()
		if c.rulesPath, err = b.write("rules.yaml", c.formatRules()); err != nil {
			return cost{}, err
		}
		usage, err := run(c)
		return cost{microseconds(usage.CPU-b.startupCPU) / float64(c.messageCount), usage.PeakRSS}, err
	}
}

// runOnMessages runs a command that must exit with status.
func (c *commandRun) runOnMessages(status int, command process.Command) (process.Usage, error) {
	if command.Env = c.env; c.job.spec.Topic != "" {
		command.Args = append(command.Args, "--topic", c.job.spec.Topic)
	}
	return c.bench.runWithInput(c.job, c.stream, c.messageCount, status, command)
}

// expectMatchingIDs runs a command that must print one line with the id and requiredText for each matching message.
func (c *commandRun) expectMatchingIDs(status int, requiredText string, args ...string) (process.Usage, error) {
	printed := idLines{requiredText: requiredText}
	usage, err := c.runOnMessages(status, process.Command{Args: args, Stdout: &printed})
	return usage, cmp.Or(err, workload.Check(printed.numbers, 0, c.messageCount, c.stream.ShouldMatch))
}

func (c *commandRun) runMatch() (process.Usage, error) {
	return c.expectMatchingIDs(0, "", "match", "--rules", c.rulesPath)
}

func (c *commandRun) runExplain() (process.Usage, error) {
	return c.expectMatchingIDs(0, "): match", "match", "--explain", "--rules", c.rulesPath)
}

// runDiff compares the rules with ones that match nothing, so the matching messages differ.
func (c *commandRun) runDiff() (process.Usage, error) {
	newRulesPath, err := c.bench.write("new.yaml", job{rules: []workload.Rule{workload.NoMatchRule}}.rulesFile(c.targetURLs))
	if err != nil {
		return process.Usage{}, err
	}
	return c.expectMatchingIDs(1, "", "diff", c.rulesPath, newRulesPath)
}

func (c *commandRun) runReplay() (process.Usage, error) { return c.expectReplayed() }

// runSelectiveReplay has rules that match everything, so the flags alone decide. Its rate is never reached.
func (c *commandRun) runSelectiveReplay() (process.Usage, error) {
	return c.expectReplayed("--target", "target-0", "--reason", "refused", "--since", "2026-01-01T00:00:00Z", "--rate", "1000000/s")
}

func (c *commandRun) expectReplayed(flags ...string) (process.Usage, error) {
	if c.tasks != nil { // no server is running, so the receiver takes the tasks
		flags = append(flags, "--callback-url", "http://"+c.receiver.Address())
	}
	usage, err := c.runOnMessages(0, process.Command{Args: append([]string{"replay", "--rules", c.rulesPath, "--from", "-"}, flags...)})
	return usage, cmp.Or(err, c.waitForTasks(), c.check(0, c.messageCount, c.stream))
}

func (c *commandRun) runInspect() (process.Usage, error) {
	var printed bytes.Buffer
	usage, err := c.runOnMessages(0, process.Command{Args: []string{"inspect", "-", "--json", "--show", "3"}, Stdout: &printed})
	var inspection struct {
		Groups []struct {
			Values map[string]string
			Count  int
		}
	}
	err = cmp.Or(err, json.Unmarshal(printed.Bytes(), &inspection))
	counts := map[string]int{}
	for _, group := range inspection.Groups {
		counts[group.Values["reason"]] += group.Count
	}
	refusedCount := c.messageCount / workload.Block
	if expected := map[string]int{"refused": refusedCount, "no-match": c.messageCount - refusedCount}; err == nil && !maps.Equal(counts, expected) {
		err = fmt.Errorf("inspect counted %v, expected %v", counts, expected)
	}
	return usage, err
}

func (c *commandRun) runTest() (process.Usage, error) {
	var tests strings.Builder
	var fileNames []string
	for i := range c.messageCount {
		if i < c.stream.Period() {
			path, err := c.bench.write("message.json", string(bytes.Join(c.stream.Cursor().At(i), nil)))
			if err != nil {
				return process.Usage{}, err
			}
			fileNames = append(fileNames, filepath.Base(path))
		}
		routes := ""
		if c.stream.ShouldMatch(i) {
			routes = "route-0"
		}
		fmt.Fprintf(&tests, "  - name: test %d\n    message: %s\n    routes: [%s]\n", i, fileNames[i%len(fileNames)], routes)
	}
	path, err := c.bench.write("tests.yaml", c.formatRules()+"tests:\n"+tests.String())
	if err != nil {
		return process.Usage{}, err
	}
	output, usage, err := c.bench.runToEnd(c.job, nil, "test", path)
	return usage, cmp.Or(err, checkOutput(output, fmt.Sprintf("\n%d passed, 0 failed", c.messageCount)))
}
