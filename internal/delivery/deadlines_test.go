package delivery

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestWorkContextEndsWithItsCause(t *testing.T) {
	type key struct{}
	for ending, expected := range map[string]struct{ err, cause error }{
		"deadline": {context.DeadlineExceeded, context.DeadlineExceeded},
		"parent":   {context.Canceled, context.Canceled},
		"shutdown": {context.Canceled, errShutdown},
		"cancel":   {context.Canceled, context.Canceled},
	} {
		t.Run(ending, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				parent, cancelParent := context.WithCancel(context.WithValue(t.Context(), key{}, "value"))
				defer cancelParent()
				deadlines := NewDeadlines(9 * time.Second)
				ctx, cancel := deadlines.BeginWork(parent, time.Now())
				defer cancel()
				if ctx.Err() != nil {
					t.Fatalf("a new context has the error %v", ctx.Err())
				}
				map[string]func(){
					"deadline": func() { time.Sleep(7 * time.Second) }, "parent": cancelParent,
					"shutdown": deadlines.StopWork, "cancel": cancel,
				}[ending]()
				synctest.Wait()
				if !errors.Is(ctx.Err(), expected.err) || !errors.Is(context.Cause(ctx), expected.cause) || ctx.Value(key{}) != "value" {
					t.Errorf("got %v, cause %v and value %v, expected %v", ctx.Err(), context.Cause(ctx), ctx.Value(key{}), expected)
				}
				select {
				case <-ctx.Done():
				default:
					t.Error("Done is not closed")
				}
			})
		})
	}
}

func TestWorkContextOfACancelledRequestHasEnded(t *testing.T) {
	request, cancelRequest := context.WithCancel(t.Context())
	cancelRequest()
	ctx, cancel := NewDeadlines(9*time.Second).BeginWork(request, time.Now())
	defer cancel()
	if !isAbandoned(ctx) {
		t.Errorf("the error is %v, expected %v", ctx.Err(), context.Canceled)
	}
}

func TestWorkContextKeepsARequestsEarlierDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		request, cancelRequest := context.WithTimeout(t.Context(), time.Second)
		defer cancelRequest()
		ctx, cancel := NewDeadlines(9*time.Second).BeginWork(request, start)
		defer cancel()
		<-ctx.Done()
		if deadline, _ := ctx.Deadline(); deadline.Sub(start) != time.Second || time.Since(start) != time.Second || ctx.Err() != context.DeadlineExceeded {
			t.Errorf("got %v after %v with the deadline %v, expected a timeout after 1s", ctx.Err(), time.Since(start), deadline)
		}
	})
}
