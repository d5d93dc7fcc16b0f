package fakegcp

import (
	"context"
	"fmt"
	"time"

	"github.com/pushsieve/pushsieve/internal/testkit/faketasks"
)

// Tasks is a fake of Cloud Tasks with no rate limit.
type Tasks struct {
	*faketasks.Server
	testingAdapter testingAdapter
}

// StartTasks starts the fake on loopback.
func StartTasks() *Tasks {
	t := new(Tasks)
	ctx, cancel := context.WithCancel(context.Background())
	t.testingAdapter.ctx = ctx
	t.Server = faketasks.Start(&t.testingAdapter, faketasks.Options{})
	t.testingAdapter.Cleanup(cancel)
	return t
}

// WaitUntilEmpty returns once every task has succeeded.
func (t *Tasks) WaitUntilEmpty() error {
	const timeout = 30 * time.Second
	for start := time.Now(); !t.IsEmpty(); time.Sleep(time.Millisecond) {
		if time.Since(start) > timeout {
			return fmt.Errorf("tasks were still pending after %v", timeout)
		}
	}
	return nil
}

// Close stops the fake.
func (t *Tasks) Close() { t.testingAdapter.runCleanups() }
