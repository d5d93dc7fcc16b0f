package console

import (
	"slices"
	"strings"
	"time"

	"github.com/pushsieve/pushsieve/internal/delivery/destination"
	"github.com/pushsieve/pushsieve/internal/lazyregexp"
	"github.com/pushsieve/pushsieve/internal/pipeline"
	"github.com/pushsieve/pushsieve/internal/rules"
	"github.com/pushsieve/pushsieve/internal/rules/secret"
)

const maxUsages = 3

type targetList struct {
	Total        int `json:"total"`
	FailingCount int `json:"failingCount"`
	// Rows starts with the failing targets.
	Rows []targetRow `json:"rows"`
}

type targetRow struct {
	Name    string `json:"name"`
	Address string `json:"address"` // redacted
	// UsedBy is the target's roles and routes, truncated. UsedByCount is not truncated.
	UsedBy         []string  `json:"usedBy"`
	UsedByCount    int       `json:"usedByCount"`
	State          string    `json:"state"`
	IsFailing      bool      `json:"isFailing"`
	InFlight       int       `json:"inFlight"`
	MaxConcurrency int       `json:"maxConcurrency"`
	LastFailure    string    `json:"lastFailure,omitempty"`
	LastFailedAt   time.Time `json:"lastFailedAt,omitzero"`
}

func listTargets(current *pipeline.Pipeline) targetList {
	var failing, others []*rules.Target
	for _, target := range current.Rules.Targets {
		if _, isFailing := classifyStatus(current.Destinations().Get(target).GetStatus()); isFailing {
			failing = append(failing, target)
		} else if len(others) < maxTableRows {
			others = append(others, target)
		}
	}
	listed := slices.Concat(failing, others)
	listed = listed[:min(len(listed), maxTableRows)]
	list := targetList{Total: len(current.Rules.Targets), FailingCount: len(failing), Rows: make([]targetRow, len(listed))}
	rows := make(map[*rules.Target]*targetRow, len(listed))
	for i, target := range listed {
		list.Rows[i] = newTargetRow(target, current.Destinations().Get(target).GetStatus())
		rows[target] = &list.Rows[i]
	}
	addUsages(rows, current.Rules)
	return list
}

func newTargetRow(target *rules.Target, status destination.Status) targetRow {
	row := targetRow{
		Name: target.Name, Address: redactAddress(target.Address),
		InFlight: status.InFlight, MaxConcurrency: status.MaxConcurrency, LastFailedAt: status.LastFailedAt,
	}
	row.State, row.IsFailing = classifyStatus(status)
	if status.LastFailure != nil {
		row.LastFailure = truncateText(status.LastFailure.String(), maxReasonBytes)
	}
	return row
}

func classifyStatus(status destination.Status) (state string, isFailing bool) {
	switch {
	case status.IsPaused:
		return "paused", true
	case status.IsOpen:
		return "breaker open", true
	case status.IsFailing:
		return "failing", true
	case status.InFlight >= status.MaxConcurrency:
		return "saturated", true
	case status.HasSucceeded:
		return "ok", false
	case status.InFlight > 0:
		return "sending", false
	}
	return "unused", false
}

func addUsages(rows map[*rules.Target]*targetRow, ruleSet *rules.RuleSet) {
	addUsage := func(target *rules.Target, usage string) {
		if row := rows[target]; row != nil {
			if row.UsedByCount++; len(row.UsedBy) < maxUsages {
				row.UsedBy = append(row.UsedBy, usage)
			}
		}
	}
	addUsage(ruleSet.Audit.To, "audit")
	addUsage(ruleSet.DeadLetter, "dead letters")
	addUsage(ruleSet.Retry, "retries")
	for _, target := range ruleSet.Targets {
		if target.Retry != nil {
			addUsage(target.Retry, "retries of "+target.Name)
		}
		if target.Queue != nil {
			addUsage(target.Queue, "queue of "+target.Name)
		}
	}
	for _, route := range ruleSet.Routes {
		for _, target := range route.To {
			addUsage(target, route.Name)
		}
	}
}

// getTargetLabel returns the target's name, or its redacted address if the name is generated.
func getTargetLabel(target *rules.Target) string {
	if strings.HasPrefix(target.Name, "dest-") && strings.HasSuffix(target.Name, rules.ShortHash([]byte(target.Address))) {
		return redactAddress(target.Address)
	}
	return target.Name
}

var originPattern = lazyregexp.New(`^(?i)(https?://)(?:[^/?#]*@)?([^/?#]*)/?(.?)`)

// redactAddress reduces a URL to its scheme, host and port, since its user, path and query may be credentials.
// address is the text in the rules file, so it holds a secret's reference and never its value.
func redactAddress(address string) string {
	switch {
	case address == "-":
		return "standard output"
	case strings.HasPrefix(address, "projects/"), strings.HasPrefix(address, rules.FilePrefix):
		return address
	case strings.HasPrefix(address, "${"):
		reference, _, _ := strings.Cut(address, "}")
		return reference + "}"
	}
	switch parts := originPattern.Get().FindStringSubmatch(secret.Replace(address, func(string) string { return "***" })); {
	case parts == nil:
		return "***"
	case parts[3] != "":
		return parts[1] + parts[2] + "/…"
	default:
		return parts[1] + parts[2]
	}
}
