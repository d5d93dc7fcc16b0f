package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pushsieve/pushsieve/internal/delivery/parked"
	"github.com/pushsieve/pushsieve/internal/delivery/reason"
	"github.com/pushsieve/pushsieve/internal/rules"
	"github.com/pushsieve/pushsieve/message"
)

// planItem returns the copies to send for item, and its result if all of them are delivered.
func (r *Replayer) planItem(ctx context.Context, item *Item) (sendable []rules.Copy, result itemResult) {
	record := &item.Record
	originErr := r.restoreOrigin(ctx, record)
	evaluationCtx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	selected, result, err := r.selectCopies(evaluationCtx, record, originErr)
	switch {
	case ctx.Err() != nil:
		return nil, itemResult{outcome: Interrupted}
	case err != nil:
		return nil, itemResult{failures: []string{err.Error()}}
	case len(selected) == 0 && r.Route != nil && record.Route != "" && record.Route != r.Route.Name:
		return nil, itemResult{outcome: NotSelected}
	}
	for _, c := range selected {
		if err := c.Failure(); err != nil {
			result.failures = append(result.failures, fmt.Sprintf("route %s: %s", c.Route.Name, formatEvaluationError(err)))
		} else if !r.reachable[c.Target] {
			result.failures = append(result.failures, c.Target.Name+": the copy is now for this target, which --target excludes")
		} else {
			sendable = append(sendable, c)
		}
	}
	return sendable, result
}

// restoreOrigin gives record the route and topic that the server had for it. The error says why the route is unknown.
func (r *Replayer) restoreOrigin(ctx context.Context, record *parked.Record) (err error) {
	if record.IsPubSubDeadLetter {
		found := r.origins.get(ctx, record.Message.Subscription)
		record.Route, err = found.route, found.err
		record.SupplyTopic(found.topic)
	}
	record.SupplyTopic(r.Topic)
	record.Message.Hops = 0 // an operator has broken the loop, if there was one
	return err
}

func (r *Replayer) selectCopies(ctx context.Context, record *parked.Record, originErr error) (selected []rules.Copy, result itemResult, err error) {
	if record.NoData {
		return nil, itemResult{outcome: NoData}, nil
	}
	evaluation, err := r.Rules.Evaluate(ctx, record.Message, nil)
	switch {
	case err != nil:
		return nil, result, fmt.Errorf("%s: evaluation did not finish: %w", reason.Unavailable, err)
	case evaluation.Rejection != nil:
		return nil, itemResult{outcome: Refused, failures: []string{formatEvaluationError(evaluation.Rejection)}}, nil //nolint:nilerr // a rejection is an outcome
	case originErr != nil && r.Route == nil && !r.AnyRoute && countLiveHits(evaluation) > 1:
		return nil, result, fmt.Errorf("several routes match, and it may have been meant for only one: %w; pass --route or --any-route", originErr)
	}
	pending, err := r.findPendingCopies(ctx, record, evaluation)
	if err == nil {
		selected, err = r.filterByRoute(ctx, record, evaluation, pending)
	}
	evaluation.ShareDedup(selected) // one route's dedup must not suppress a plain copy that another route requires
	switch {
	case len(selected) == 0 && len(pending) > 0:
		result.outcome = NotSelected
	case len(selected) == 0 && record.Target != "" && r.Rules.Target(record.Target) == nil:
		result.outcome = TargetGone
	case len(selected) == 0:
		result.outcome = Unmatched
	case len(selected) < len(pending):
		result.outcome = Partly
	default:
		result.outcome = Delivered
	}
	return selected, result, err
}

// formatEvaluationError adds the reason code if the payload could not be decoded.
func formatEvaluationError(err error) string {
	if _, ok := errors.AsType[*message.DecodeError](err); ok {
		return reason.New(reason.DecodeError, err).String()
	}
	return err.Error()
}

func countLiveHits(evaluation rules.Evaluation) (hitCount int) {
	for _, hit := range evaluation.Hits {
		if !hit.Route.Shadow {
			hitCount++
		}
	}
	return hitCount
}

// findPendingCopies returns the copies that the current rules require and the record says are missing.
// The record can only narrow the evaluation, because a publisher can forge one.
func (r *Replayer) findPendingCopies(ctx context.Context, record *parked.Record, evaluation rules.Evaluation) ([]rules.Copy, error) {
	if record.Target == "" && record.Route == "" {
		return evaluation.Copies, nil
	}
	routeCopies, err := r.evaluateRoute(ctx, record, r.Rules.Route(record.Route))
	if err != nil || record.Target == "" { // it was pushed to this route alone, and other routes have their own subscriptions
		return routeCopies, err
	}
	if len(routeCopies) == 0 && isRuleFailure(record) { // the error also stopped the route's group and the fallbacks
		return evaluation.FindCopiesBlockedBy(r.Rules.Route(record.Route)), nil
	}
	anyTarget := r.AnyTarget && r.Rules.Target(record.Target) == nil
	if pending := filterCopies(routeCopies, func(c rules.Copy) bool { return anyTarget || c.Target.Name == record.Target }); len(pending) > 0 {
		return pending, nil
	}
	// A plain copy belongs to no one route, so it outlives the route that it was recorded under.
	return filterCopies(evaluation.Copies, func(c rules.Copy) bool { return isPlainCopy(record) && c.IsPlain() && c.Target.Name == record.Target }), nil
}

// filterByRoute returns the pending copies that Route, if set, also requires.
func (r *Replayer) filterByRoute(ctx context.Context, record *parked.Record, evaluation rules.Evaluation, pending []rules.Copy) ([]rules.Copy, error) {
	if r.Route == nil {
		return pending, nil
	}
	// On its own, a fallback or a group's route can match a message that another route takes from it.
	if record.Route != r.Route.Name && !slices.ContainsFunc(evaluation.Hits, func(hit rules.Hit) bool { return hit.Route == r.Route }) {
		return nil, nil
	}
	routeCopies, err := r.evaluateRoute(ctx, record, r.Route)
	return filterCopies(routeCopies, func(c rules.Copy) bool {
		return slices.ContainsFunc(pending, func(p rules.Copy) bool {
			return p.Target == c.Target && (p.Route == c.Route || p.IsPlain() && c.IsPlain())
		})
	}), err
}

// evaluateRoute returns the copies that one route requires. A nil route requires none.
func (r *Replayer) evaluateRoute(ctx context.Context, record *parked.Record, route *rules.Route) ([]rules.Copy, error) {
	if route == nil {
		return nil, nil
	}
	evaluation, err := r.Rules.Evaluate(ctx, record.Message, route)
	return evaluation.Copies, err
}

// isRuleFailure reports whether the record may be of a route whose rule could not be evaluated.
func isRuleFailure(record *parked.Record) bool {
	code := reason.Code(getReasonCode(record))
	return code == reason.EvaluationError || code == reason.DecodeError
}

// isPlainCopy reports whether the record of a copy is of the unchanged message.
func isPlainCopy(record *parked.Record) bool {
	return record.Edited == nil && !isRuleFailure(record) && reason.Code(getReasonCode(record)) != reason.ActionError
}

func filterCopies(copies []rules.Copy, keep func(rules.Copy) bool) []rules.Copy {
	return slices.DeleteFunc(slices.Clone(copies), func(c rules.Copy) bool { return !keep(c) })
}
