// Package suite holds the benchmark's suites, one to a file, and the fixture that they share.
package suite

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pushsieve/pushsieve/bench/internal/fakegcp"
	"github.com/pushsieve/pushsieve/bench/internal/load"
	"github.com/pushsieve/pushsieve/bench/internal/process"
	"github.com/pushsieve/pushsieve/bench/internal/report"
	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

// Options selects what runs. An empty list means all, and a zero number means each suite's default.
type Options struct {
	Suites, Contenders []string
	Jobs               *regexp.Regexp
	Sizes              []workload.Size
	Family             workload.Family
	Seed               uint64
	Seconds            float64
	Messages, Runs     int
	Connections        int
	Profiles, Plot     string
	Out, Log           io.Writer
}

type suite struct {
	name string
	run  func(*bench)
	// seconds and runs are the defaults.
	seconds  float64
	runs     int
	programs []program
}

var suites = []suite{
	{"headline", (*bench).headline, 1.4, 3, headlinePrograms},
	{"wide", (*bench).runWide, 0.3, 1, []program{floor, pushsieve, pull, function}},
	{"startup", (*bench).startup, 0, 9, append([]program{function}, proxies...)},
	{"latency", (*bench).latency, 0.5, 3, proxies},
	{"matchers", (*bench).matchers, 0.2, 3, []program{matchers}},
	{"rules", (*bench).ruleCounts, 0.4, 3, proxies},
	{"shapes", (*bench).ruleShapes, 0.5, 3, []program{pushsieve}},
	{"commands", (*bench).runCommands, 0, 1, []program{pushsieve}},
	{"api", (*bench).runAPI, 0.1, 1, []program{embedded}},
}

// Names lists the suites in the order in which they run.
func Names() (names []string) {
	for _, s := range suites {
		names = append(names, s.name)
	}
	return names
}

// bench is the state of one invocation.
type bench struct {
	Options
	binaries map[program]string
	tempDir  string
	core     process.Core
	google   *fakegcp.Google
	failures int
	written  int // files in scratch

	stream    *workload.Stream
	streamKey streamKey

	// startupCPU is set by the commands suite.
	startupCPU time.Duration

	// limit and runs are those of the suite that is running.
	limit load.Limit
	runs  int
}

// Run builds what the chosen suites need and runs them. A job that fails is logged, and the rest go on.
func Run(o Options) error {
	err := cmp.Or(validateNames("suite", o.Suites, Names()), validateNames("contender", o.Contenders, Contenders),
		validateNames("family", []string{string(o.Family)}, []string{string(workload.Regular), string(workload.Irregular)}))
	if err != nil {
		return err
	}
	if len(o.Sizes) == 0 {
		o.Sizes = []workload.Size{100, workload.KB, 100 * workload.KB, 10 * workload.MB}
	}
	b, hardware := &bench{Options: o, binaries: map[program]string{}}, report.Hardware()
	matching := slices.DeleteFunc(slices.Clone(suites), func(s suite) bool { return !includes(o.Suites, s.name) })
	for _, s := range matching {
		if err := b.build(s.programs); err != nil {
			return err
		}
	}
	if b.core, err = process.SplitCores(); err != nil {
		return err
	}
	if b.tempDir, err = os.MkdirTemp("", "pushsieve-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.tempDir)
	go removeOnInterrupt(b.tempDir)
	b.google = fakegcp.New(b.tempDir)
	defer b.google.Close()

	fmt.Fprintln(b.Out, "Measured on", hardware)
	if o.Profiles != "" {
		fmt.Fprintln(b.Out, "The profiler was on, and its cost is in pushsieve's figures.")
	}
	for _, s := range matching {
		start := time.Now()
		b.limit = load.Limit{Duration: time.Duration(cmp.Or(o.Seconds, s.seconds) * float64(time.Second)), Messages: o.Messages}
		b.runs = max(cmp.Or(o.Runs, s.runs), 1)
		s.run(b)
		fmt.Fprintf(b.Log, "%s took %.0f s\n", s.name, time.Since(start).Seconds())
	}
	if b.failures > 0 {
		return fmt.Errorf("%d measurements failed", b.failures)
	}
	return nil
}

// removeOnInterrupt need not stop the children, which die with this process.
func removeOnInterrupt(tempDir string) {
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	<-interrupted
	_ = os.RemoveAll(tempDir)
	os.Exit(1)
}

func validateNames(description string, given, known []string) error {
	for _, name := range given {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no %s %q; choose from %s", description, name, strings.Join(known, ", "))
		}
	}
	return nil
}

func includes(selection []string, name string) bool {
	return len(selection) == 0 || slices.Contains(selection, name)
}

func (b *bench) fail(description string, err error) {
	b.failures++
	fmt.Fprintf(b.Log, "FAILED %s: %v\n", description, err)
}

// table returns a table whose note ends with how its figures were taken.
func (b *bench) table(title, note string, columns ...string) *report.Table {
	return &report.Table{Out: b.Out, Title: title, Note: note + " " + report.Runs(b.runs), Columns: columns}
}

// interleave measures every entry once in each round, so that a change in the machine's speed
// falls on all alike. It returns each entry's median by key, or a zero sample if it failed.
func interleave[E fmt.Stringer, S any](b *bench, entries []E, measure func(E) (S, error), key func(S) float64) []S {
	samples, failed := make([][]S, len(entries)), make([]bool, len(entries))
	for range b.runs {
		for i, entry := range entries {
			if failed[i] {
				continue
			}
			sample, err := measure(entry)
			if failed[i] = err != nil; failed[i] {
				b.fail(entry.String(), err)
			}
			samples[i] = append(samples[i], sample)
		}
	}
	medians := make([]S, len(entries))
	for i := range entries {
		if !failed[i] {
			medians[i] = report.Median(samples[i], key)
		}
	}
	return medians
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
