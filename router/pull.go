package router

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/pushsieve/pushsieve/internal/admission"
	"github.com/pushsieve/pushsieve/internal/delivery/reason"
	"github.com/pushsieve/pushsieve/internal/pipeline"
	"github.com/pushsieve/pushsieve/internal/rules"
	"github.com/pushsieve/pushsieve/internal/telemetry"
	"github.com/pushsieve/pushsieve/projection"
)

// PullHandler processes the pulled messages of one subscription, as [Router.ServeHTTP] does pushes. It is safe for concurrent use.
type PullHandler struct {
	router       *Router
	subscription Subscription
	fullTopic    string
	window       *admission.Window
	// isRetry is never cleared: the records on a topic that a reload has removed are still retries.
	isRetry atomic.Bool
}

// Subscriptions returns those of [Config.Subscription]. The router does not pull from them itself.
func (rt *Router) Subscriptions() []Subscription { return rt.subscriptions }

// NewPullHandler returns the handler for one of [Router.Subscriptions], which the caller may have completed
// from Pub/Sub's description. When ctx ends, copies stop waiting for their targets.
func (rt *Router) NewPullHandler(ctx context.Context, subscription Subscription) (*PullHandler, error) {
	h := &PullHandler{router: rt, subscription: subscription, fullTopic: subscription.getFullTopic()}
	h.window = admission.NewWindow(max(len(rt.subscriptions), 1), ctx.Done(), rt.resources.Deadlines.RestartWork)
	ruleSet := rt.pipelines.Current(ctx).Rules
	h.isRetry.Store(subscription.IsRetry || ruleSet.IsRetryTopic(h.fullTopic))
	switch {
	case subscription.Route != "" && h.isRetry.Load():
		return nil, errors.New("a retry subscription takes no route parameter, because each record names its target")
	case subscription.Route != "" && ruleSet.Route(subscription.Route) == nil:
		return nil, fmt.Errorf("the rules have no route %q", subscription.Route)
	case subscription.Topic == "" && !subscription.IsRetry && ruleSet.HasRole(rules.RoleRetry):
		// Evaluated as a message, a record would be acknowledged as a non-match.
		return nil, errors.New("its topic is unknown, and may be a retry topic: grant roles/pubsub.viewer on it, or add ?topic=TOPIC or ?retry=true")
	}
	return h, nil
}

// FlowControl returns how many messages and bytes may be outstanding.
func (h *PullHandler) FlowControl() (maxMessages, maxBytes int) {
	return h.window.MaxMessages, h.window.MaxBytes
}

// Handle processes one message, and reports whether it is accounted for.
func (h *PullHandler) Handle(pulled *projection.Pulled) (shouldAck bool) {
	rt := h.router
	defer func() {
		if value := recover(); value != nil { // net/http does this for a push
			failure := reason.FromPanic(value)
			rt.Logger().Error("not delivered", "id", pulled.ID, "reason", failure.String(), "stack_trace", failure.Stack)
		}
	}()
	request := pipeline.Request{ReceivedAt: time.Now()}
	request.IsUnordered = h.subscription.IsUnordered
	ticket := rt.admission.Begin(context.Background())
	defer ticket.End()
	if err := ticket.AdmitBody(len(pulled.Data), request.ReceivedAt.Add(rt.config.Deadline/2)); err != nil {
		rt.recordRejection(telemetry.Source{}, h.subscription.Name, http.StatusTooManyRequests, err.Error())
		return false
	}

	current := rt.pipelines.Current(ticket)
	if !h.isRetry.Load() && current.Rules.IsRetryTopic(h.fullTopic) {
		h.isRetry.Store(true)
	}
	pulled.Subscription = h.subscription.Name
	if request.IsRetry = h.isRetry.Load(); !request.IsRetry {
		pulled.Topic = h.subscription.Topic
	}
	if request.Route = current.Rules.Route(h.subscription.Route); request.Route == nil && h.subscription.Route != "" {
		rt.recordRejection(telemetry.Source{}, h.subscription.Name, http.StatusNotFound, "the rules have no route "+h.subscription.Route)
		return false
	}
	ticket.SetWindow(h.window, h.isWindowDedicated(current, &request))

	buffers := requestBufferPool.Get().(*requestBuffers)
	defer buffers.release()
	results := [...]pipeline.Result{current.Process(ticket, buffers.reader.ReadPulled(*pulled), request)}
	rt.recordResults(current, &request, results[:])
	return !results[0].ShouldNack()
}

// RecordFailure logs and counts a failure to pull. It also exports, since no message may arrive to cause an export.
func (h *PullHandler) RecordFailure(err error) {
	h.router.telemetry.RecordPullFailure(h.subscription.Name, err)
	h.router.telemetry.ExportIfDue(time.Now().Add(h.router.config.Deadline))
}

// isWindowDedicated reports whether all of the subscription's messages are for one target, so that
// its copies may fill the flow-control window without delaying another target.
func (h *PullHandler) isWindowDedicated(current *pipeline.Pipeline, request *pipeline.Request) bool {
	switch sharedRetry := current.Rules.Retry; {
	case current.HasOneTarget:
		return true
	case request.IsRetry:
		return current.Rules.IsRetryTopic(h.fullTopic) && (sharedRetry == nil || sharedRetry.Address != h.fullTopic)
	}
	return request.Route != nil && len(request.Route.To) == 1
}
