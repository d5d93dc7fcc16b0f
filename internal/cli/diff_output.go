package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/pushsieve/pushsieve/internal/cli/compare"
	"github.com/pushsieve/pushsieve/internal/cli/terminal"
)

// diffReport prints each message as it comes, so that memory stays flat. Its writer keeps any error for end.
type diffReport struct {
	out                   *bufio.Writer
	options               *diffCmd
	total, differentCount int
	routes                map[string]*routeTotals
}

type routeTotals struct {
	Route   string `json:"route"`
	Gained  int    `json:"gained"`
	Lost    int    `json:"lost"`
	Changed int    `json:"changed"`
	Failing int    `json:"failing"`
}

func (r *diffReport) begin() {
	if r.options.JSON {
		fmt.Fprint(r.out, `{"messages":[`)
	}
}

var effectSymbols = map[compare.Effect]string{compare.Gained: "+", compare.Lost: "-", compare.Changed: "~", compare.Failing: "!"}

func (r *diffReport) add(item *inputMessage, changes []compare.Change) {
	if r.total++; len(changes) == 0 {
		return
	}
	r.differentCount++
	for _, change := range changes {
		r.countChange(change)
	}
	switch {
	case r.options.Summary:
	case r.options.JSON:
		if r.differentCount > 1 {
			fmt.Fprint(r.out, ",")
		}
		_ = printJSON(r.out, struct {
			File    string           `json:"file"`
			Line    int              `json:"line"`
			ID      string           `json:"id,omitempty"`
			Changes []compare.Change `json:"changes"`
		}{item.file, item.line, item.Message.ID, changes})
	default:
		line := item.formatLabel() + ":"
		for _, change := range changes {
			line += " " + effectSymbols[change.Effect] + change.Route + formatRequestChanges(change.Requests)
		}
		_, _ = r.out.WriteString(line + "\n")
	}
}

func formatRequestChanges(changes []compare.RequestChange) string {
	if changes == nil {
		return ""
	}
	descriptions := make([]string, len(changes))
	for i, change := range changes {
		descriptions[i] = change.Target + ": " + cmp.Or(string(change.Failure), strings.Join(change.Parts, ", "))
	}
	return " (" + terminal.QuoteControlCharacters(strings.Join(descriptions, "; ")) + ")"
}

func (r *diffReport) countChange(change compare.Change) {
	totals := r.routes[change.Route]
	if totals == nil {
		totals = &routeTotals{Route: change.Route}
		r.routes[change.Route] = totals
	}
	switch change.Effect {
	case compare.Gained:
		totals.Gained++
	case compare.Lost:
		totals.Lost++
	case compare.Changed:
		totals.Changed++
	case compare.Failing:
		totals.Failing++
	}
}

func (r *diffReport) end() error {
	totals := slices.AppendSeq([]*routeTotals{}, maps.Values(r.routes))
	slices.SortFunc(totals, func(a, b *routeTotals) int { return cmp.Compare(a.Route, b.Route) })
	if r.options.JSON {
		fmt.Fprintf(r.out, `],"total":%d,"different":%d,"routes":`, r.total, r.differentCount)
		_ = printJSON(r.out, totals)
		fmt.Fprintln(r.out, "}")
		return r.out.Flush()
	}
	fmt.Fprintf(r.out, "%d of %s would be routed differently\n", r.differentCount, terminal.FormatCount(r.total, "message"))
	if len(totals) > 0 {
		table := tabwriter.NewWriter(r.out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "ROUTE\tGAINED\tLOST\tCHANGED\tFAILING")
		for _, t := range totals {
			fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\n", t.Route, t.Gained, t.Lost, t.Changed, t.Failing)
		}
		_ = table.Flush()
	}
	return r.out.Flush()
}
