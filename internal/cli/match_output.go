package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/pushsieve/pushsieve/internal/rules"
)

type matchReport struct {
	File         string             `json:"file"`
	Line         int                `json:"line"`
	ID           string             `json:"id,omitempty"`
	Matched      bool               `json:"matched"`
	Routes       []string           `json:"routes"`
	Refused      string             `json:"refused,omitempty"`
	NoData       bool               `json:"no_data,omitempty"`
	Explanations []routeExplanation `json:"explanations,omitempty"`
	Copies       []copyPreview      `json:"copies,omitempty"`
	Message      json.RawMessage    `json:"message,omitempty"`
}

func (c *matchCmd) print(out *bufio.Writer, item *inputMessage, evaluation *rules.Evaluation, matched bool, ruleSet *rules.RuleSet) error {
	if !c.Explain && !c.JSON {
		return printLine(out, item.raw)
	}
	report := matchReport{File: item.file, Line: item.line, ID: item.Message.ID, Matched: matched, Routes: evaluation.Matched(), NoData: item.NoData}
	if evaluation.Rejection != nil {
		report.Refused = evaluation.Rejection.Error()
	}
	if !c.Explain {
		report.Message = item.raw
		return printJSON(out, report)
	}
	routes := ruleSet.Routes
	if evaluation.Only != nil {
		routes = []*rules.Route{evaluation.Only}
	}
	report.Explanations = explainRoutes(context.Background(), ruleSet, routes, item.Message)
	if c.Rules != "" {
		report.Copies = previewCopies(context.Background(), item.Message, evaluation)
	}
	if c.JSON {
		return printJSON(out, report)
	}
	return c.printExplanation(out, item.formatLabel(), &report)
}

func (c *matchCmd) printExplanation(out *bufio.Writer, label string, report *matchReport) (err error) {
	outcome := "no match"
	switch {
	case report.Matched:
		outcome = "match"
	case report.Refused != "":
		outcome = "refused: " + report.Refused
	}
	if report.NoData {
		outcome += " (this record was kept without its data)"
	}
	fmt.Fprintf(out, "%s: %s\n", label, outcome)
	for _, e := range report.Explanations {
		if c.Rules == "" {
			_, err = out.WriteString(indentLines(e.Explanation.String(), "  "))
		} else {
			_, err = out.WriteString(e.format("  "))
		}
	}
	for _, preview := range report.Copies {
		_, err = out.WriteString(preview.format())
	}
	return err
}

// printLine prints a message as it was written, on one line.
func printLine(out *bufio.Writer, raw []byte) error {
	if bytes.IndexByte(raw, '\n') >= 0 {
		var line bytes.Buffer
		if err := json.Compact(&line, raw); err != nil {
			return err
		}
		raw = line.Bytes()
	}
	_, _ = out.Write(raw) // the writer keeps its error
	return out.WriteByte('\n')
}
