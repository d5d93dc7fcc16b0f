package rules

import (
	"cmp"
	"context"
	"fmt"

	"github.com/pushsieve/pushsieve/internal/admission"
	"github.com/pushsieve/pushsieve/message"
)

// Evaluation is the result of evaluating one message against a RuleSet.
type Evaluation struct {
	// Only is the one route that the message was evaluated against, or nil for all.
	Only *Route
	// Rejection is a *schema.Violation, or says that the topic is not known. A rejected message is not matched.
	Rejection error
	// Hits holds the routes that matched or could not be evaluated, shadow routes too, in file order.
	Hits []Hit
	// Copies is empty for a non-match.
	Copies []Copy
}

// Hit is a route that matched, or one whose rule could not be evaluated.
type Hit struct {
	Route *Route
	// Edited is the result of the route's action, or nil.
	Edited             *message.Message
	RuleErr, ActionErr error
	// DedupKey is nil unless the route deduplicates this message.
	DedupKey *DedupKey
}

// Failure returns the error that keeps the route's copies from being sent, or nil.
func (h *Hit) Failure() error { return cmp.Or(h.RuleErr, h.ActionErr) }

// IsPlain reports whether the route forwards the unchanged message, which it shares with other such routes.
func (h *Hit) IsPlain() bool { return h.RuleErr == nil && h.Route.Action == nil }

// Copy is one message to deliver to one target. A plain copy has the first Hit that selected the target.
type Copy struct {
	*Hit
	Target *Target
	Dedup  CopyDedup
}

// Evaluate validates m against the schemas, and then matches it against every route, or
// against only if that is not nil. Its only effect is to attach the decoder to m. The error is transient: ctx.Err(),
// or why the payload cannot be decoded now.
func (r *RuleSet) Evaluate(ctx context.Context, m *message.Message, only *Route) (Evaluation, error) {
	r.AttachDecoder(m)
	evaluation := Evaluation{Only: only, Rejection: r.checkTopic(m, only)}
	if evaluation.Rejection == nil {
		evaluation.Rejection = r.checkSchemas(ctx, m)
	}
	if evaluation.Rejection == nil {
		if only == nil {
			evaluation.Hits = r.matchAll(ctx, m)
		} else {
			evaluation.Hits = r.matchOne(ctx, m, only)
		}
		completeHits(ctx, m, evaluation.Hits)
		evaluation.Copies = planCopies(evaluation.Hits)
	}
	// Any step may have been cut short, so a partial result is discarded.
	if err := cmp.Or(ctx.Err(), evaluation.findTransientError(m)); err != nil {
		return Evaluation{Only: only}, err
	}
	return evaluation, nil
}

// completeHits computes the dedup key and runs the action of each live route that matched.
func completeHits(ctx context.Context, m *message.Message, hits []Hit) {
	for i := range hits {
		hit := &hits[i]
		if hit.RuleErr != nil || hit.Route.Shadow {
			continue
		}
		if hit.DedupKey = hit.Route.computeDedupKey(ctx, m); hit.Route.Action != nil {
			hit.Edited, hit.ActionErr = hit.Route.applyAction(ctx, m)
		}
	}
}

// applyAction charges the request for the text that the action adds, which is kept until the request ends.
// It does so before the next action runs, since each may copy most of the payload.
func (r *Route) applyAction(ctx context.Context, m *message.Message) (*message.Message, error) {
	edited, err := r.Action.ApplyContext(ctx, m, r.Name)
	if err != nil {
		return nil, err
	}
	if err := admission.Reserve(ctx, max(measureMetadata(edited)-measureMetadata(m), 0)); err != nil {
		return nil, fmt.Errorf("the results of the message's actions do not fit: %w", err)
	}
	return edited, nil
}

// measureMetadata returns the total length of the values that an action can set.
func measureMetadata(m *message.Message) int {
	byteCount := len(m.ID) + len(m.OrderingKey)
	for _, attribute := range m.Attributes {
		byteCount += len(attribute.Value)
	}
	return byteCount
}

// OnlyRouteName returns the name of the one route that the message was evaluated against, or "".
func (e *Evaluation) OnlyRouteName() string {
	if e.Only == nil {
		return ""
	}
	return e.Only.Name
}

// Matched returns the names of the routes that matched, shadow routes too.
func (e *Evaluation) Matched() []string {
	names := make([]string, 0, len(e.Hits))
	for _, hit := range e.Hits {
		if hit.RuleErr == nil {
			names = append(names, hit.Route.Name)
		}
	}
	return names
}

// planCopies follows Service Bus, per destination: one copy for all plain routes, and one for each action.
func planCopies(hits []Hit) (copies []Copy) {
	var plainIndexes map[*Target]int
	if len(hits) > 1 {
		plainIndexes = map[*Target]int{}
	}
	for i := range hits {
		hit := &hits[i]
		if hit.Route.Shadow {
			continue
		}
		for _, target := range hit.Route.To {
			index, isShared := plainIndexes[target]
			if !isShared || !hit.IsPlain() {
				index, copies = len(copies), append(copies, Copy{Hit: hit, Target: target})
			}
			if hit.IsPlain() && plainIndexes != nil {
				plainIndexes[target] = index
			}
			copies[index].Dedup.addHit(hit)
		}
	}
	return copies
}
