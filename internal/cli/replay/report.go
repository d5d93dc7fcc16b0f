package replay

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pushsieve/pushsieve/internal/cli/terminal"
)

// Outcome is the result for a message. Only Delivered and Duplicate ones are acknowledged.
type Outcome string

// The outcomes.
const (
	Delivered   Outcome = "delivered"
	Duplicate   Outcome = "repeated"    // the dedup store has it as delivered
	Partly      Outcome = "partly"      // delivered for the selected route, and still pending for another
	Unmatched   Outcome = "unmatched"   // the current rules require no copy that it missed
	TargetGone  Outcome = "target_gone" // a dead letter for a target that the rules no longer have
	NoData      Outcome = "no_data"
	Refused     Outcome = "refused" // by the current schemas
	Failed      Outcome = "failed"
	NotSelected Outcome = "not_selected"
	Interrupted Outcome = "interrupted" // the run was interrupted before all its copies were sent
)

// Report is the result of a replay.
type Report struct {
	DryRun bool `json:"dry_run"`
	ReadSummary
	Messages map[Outcome]int `json:"messages"`
	// Copies counts the copies that were sent, by target.
	Copies map[string]int `json:"copies"`
	// NewIDs counts Pub/Sub's own dead letters that were sent.
	NewIDs int `json:"new_ids,omitempty"`
}

var outcomeDescriptions = []struct {
	outcome Outcome
	text    string
}{
	{Duplicate, "skipped as already delivered"},
	{Partly, "delivered for this route, and left in place for another"},
	{NotSelected, "not selected, left in place"},
	{Unmatched, "still unmatched, left in place"},
	{Refused, "refused by a schema, left in place"},
	{TargetGone, "for a destination that is gone, left in place (see --any-target)"},
	{NoData, "skipped for having no data, left in place"},
	{Interrupted, "not sent before the interrupt, left in place"},
	{Failed, "failed, left in place"},
}

// String returns the report as text for a terminal.
func (r Report) String() string {
	var text strings.Builder
	delivered := "delivered"
	if r.DryRun {
		delivered = "would be delivered"
	}
	fmt.Fprintf(&text, "%s\n%d %s\n", r.formatReadCount(), r.Messages[Delivered], delivered)
	for _, target := range slices.Sorted(maps.Keys(r.Copies)) {
		fmt.Fprintf(&text, "  %d to %s\n", r.Copies[target], target)
	}
	for _, description := range outcomeDescriptions {
		if count := r.Messages[description.outcome]; count > 0 {
			fmt.Fprintf(&text, "%d %s\n", count, description.text)
		}
	}
	if r.NewIDs > 0 {
		fmt.Fprintf(&text, "Pub/Sub gave its own dead letters (%d) new message ids, so each has a new Idempotency-Key, "+
			"unless the key comes from idempotency_key or a CloudEvent's id.\n", r.NewIDs)
	}
	return text.String() + r.formatNotes()
}

func (s ReadSummary) formatReadCount() string {
	return terminal.FormatCount(s.Read, "message") + " read"
}

var stopDescriptions = map[StopReason]string{
	StopIdle:        "Stopped after --wait with no new message. The subscription may hold more: later messages, or ones that another reader has leased.\n",
	StopLimit:       "Stopped at --limit.\n",
	StopInterrupted: "Interrupted.\n",
	StopError:       "Stopped by an error.\n",
}

func (s ReadSummary) formatNotes() (text string) {
	if s.NoTime > 0 {
		text = fmt.Sprintf("--since excluded %d with no publishTime.\n", s.NoTime)
	}
	return text + stopDescriptions[s.Stopped]
}
