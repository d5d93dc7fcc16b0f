package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/pushsieve/pushsieve/internal/cli/terminal"
	"github.com/pushsieve/pushsieve/internal/rules"
)

type testCmd struct {
	File     string `arg:"" help:"The rules file."`
	Coverage bool   `help:"Also fail if a route is matched by no test."`
	JSON     bool   `name:"json" help:"Report as JSON."`
	parametersFlag
}

func (*testCmd) Help() string {
	return `It evaluates each entry under tests: as serve would, and sends nothing. ` +
		`The exit status is 0, 1 if a test failed or --coverage found a route with none, or 2 for a file with problems.

Example:

  pushsieve test rules.yaml`
}

func (c *testCmd) Run(streams Streams) error {
	compiled, err := c.loadRules(c.File, rules.Options{Offline: true})
	if err != nil {
		return err
	}
	report, err := runTests(compiled)
	if err != nil {
		return err
	}
	if c.Coverage {
		report.Coverage = measureCoverage(compiled, report.Tests)
	}
	if c.JSON {
		err = printJSON(streams.Out, report)
	} else {
		report.print(streams.Out)
	}
	if err == nil && (report.Failed > 0 || c.Coverage && len(report.Coverage.Uncovered) > 0) {
		return exitNegative
	}
	return err
}

type coverage struct {
	Routes int `json:"routes"`
	// Uncovered names the routes that no test's message matches, in file order.
	Uncovered []string `json:"uncovered"`
}

func measureCoverage(compiled *rules.RuleSet, results []testResult) *coverage {
	isMatched := map[string]bool{}
	for _, result := range results {
		for _, name := range result.Actual {
			isMatched[name] = true
		}
	}
	c := &coverage{Routes: len(compiled.Routes), Uncovered: []string{}}
	for _, route := range compiled.Routes {
		if !isMatched[route.Name] {
			c.Uncovered = append(c.Uncovered, route.Name)
		}
	}
	return c
}

func (r *testReport) print(out io.Writer) {
	for _, result := range r.Tests {
		fmt.Fprint(out, result.format())
	}
	if len(r.Tests) == 0 {
		fmt.Fprintln(out, "the rules are valid, but have no tests: section")
	} else {
		fmt.Fprintf(out, "%d passed, %d failed\n", r.Passed, r.Failed)
	}
	if c := r.Coverage; c != nil {
		for _, name := range c.Uncovered {
			fmt.Fprintln(out, "no test matches route", name)
		}
		fmt.Fprintf(out, "%d of %s covered\n", c.Routes-len(c.Uncovered), terminal.FormatCount(c.Routes, "route"))
	}
}

func (r *testResult) format() string {
	if r.Passed {
		return "ok    " + r.Name + "\n"
	}
	const indent = "      "
	text := fmt.Sprintf("FAIL  %s (%s:%d)\n", r.Name, r.File, r.Line)
	if !r.hasExpectedRoutes() {
		text += indentLines(r.formatRoutes(), indent)
	}
	for _, e := range r.Explanations {
		text += e.format(indent)
	}
	for _, mismatch := range r.Requests {
		text += mismatch.format(indent)
	}
	return text
}

func (r *testResult) formatRoutes() string {
	expected, actual := formatRouteNames(r.Expected), formatRouteNames(r.Actual)
	if r.AllowsOtherRoutes && len(r.Expected) == 0 {
		expected = "any routes"
	} else if r.AllowsOtherRoutes {
		expected = "at least " + expected
	}
	if r.ExpectedFailure {
		expected += ", and a failure"
	}
	if r.Failure != "" {
		actual += ", and a failure: " + r.Failure
	}
	return "expected: " + expected + "\ngot:      " + actual
}

func formatRouteNames(names []string) string { return cmp.Or(strings.Join(names, ", "), "no route") }
