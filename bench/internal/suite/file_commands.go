package suite

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"

	"github.com/pushsieve/pushsieve/bench/internal/load"
	"github.com/pushsieve/pushsieve/bench/internal/process"
	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

// fileCommand is a command whose input is one file.
type fileCommand struct {
	name    string
	newFile func(workload.Spec) workload.File
	// The file's path goes between these arguments.
	args, trailingArgs []string
	// isIncluded passes a file that includes this one.
	isIncluded bool
	// summaryFormat, with the route count, is text that the output must have. Without one, the command must write rules with every route.
	summaryFormat string
}

const uploadPath = "/upload/storage/v1/b/bench/o"

func listFileCommands() (rows []row) {
	rules, testedRules := workload.Spec.NewRulesFile, workload.Spec.NewTestedRulesFile
	for _, c := range []fileCommand{
		{name: "validate --strict", newFile: rules, args: []string{"validate", "--strict"}, summaryFormat: "valid: %d route"},
		{name: "test --coverage", newFile: testedRules, args: []string{"test", "--coverage"}, summaryFormat: " 0 failed\n%d of %[1]d route"},
		{name: "bundle, with an include", newFile: rules, args: []string{"bundle"}, isIncluded: true},
		{name: "upload, with tests", newFile: testedRules, args: []string{"upload"}, trailingArgs: []string{"gs://bench/rules.yaml"}},
		{name: "import pubsub", newFile: workload.Spec.NewPubSubExport, args: []string{"import", "pubsub"}},
		{name: "import servicebus", newFile: workload.Spec.NewServiceBusExport, args: []string{"import", "servicebus"}},
	} {
		rows = append(rows, row{entry: entry{pushsieve, job{name: c.name}}, measure: c.measureCost})
	}
	return rows
}

var routeNamePattern = regexp.MustCompile(`\bname: \S*` + workload.RoutePrefix + `\d+`)

func (c fileCommand) measureCost(b *bench, j job) (cost, error) {
	file := c.newFile(j.spec)
	path, err := b.write("input", file.Text)
	if err == nil && c.isIncluded {
		path, err = b.write("main.yaml", "include: "+filepath.Base(path))
	}
	if err != nil {
		return cost{}, err
	}
	services := load.NewServices(j.spec.Family)
	defer services.Close()
	output, usage, err := b.runToEnd(j, []string{"STORAGE_EMULATOR_HOST=" + services.URL}, append(append(c.args, path), c.trailingArgs...)...)
	if c.summaryFormat != "" {
		err = cmp.Or(err, checkOutput(output, fmt.Sprintf(c.summaryFormat, file.RouteCount)))
	} else if count := len(routeNamePattern.FindAllIndex(append(output, services.GetLastBody(uploadPath)...), -1)); count != file.RouteCount {
		err = cmp.Or(err, fmt.Errorf("the command wrote %d routes, expected %d: %.300s", count, file.RouteCount, output))
	}
	return cost{microseconds(usage.CPU), usage.PeakRSS}, err
}

// runToEnd runs a command that must exit with 0, and returns its standard output.
func (b *bench) runToEnd(j job, env []string, args ...string) ([]byte, process.Usage, error) {
	var output bytes.Buffer
	p, err := b.start(pushsieve, j.String(), process.Command{Args: args, Env: env, Stdout: &output})
	if err != nil {
		return nil, process.Usage{}, err
	}
	usage, err := p.Wait(0)
	return output.Bytes(), usage, err
}

func checkOutput(output []byte, expected string) error {
	if !bytes.Contains(output, []byte(expected)) {
		return fmt.Errorf("the output lacks %q, and ends with %q", expected, output[max(len(output)-300, 0):])
	}
	return nil
}
