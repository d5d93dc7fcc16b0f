package server

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// synctest.Test also fails if a worker is still running at its end.
func TestWorkerPoolRunsEveryTaskAtOnceAndReusesWorkersUntilIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const taskCount, taskDuration = 500, maxIdleDuration / 4
		var (
			pool    workerPool
			callers sync.WaitGroup
		)
		for range 2 {
			start := time.Now()
			for range taskCount {
				callers.Go(func() { pool.run(func() { time.Sleep(taskDuration) }) })
			}
			callers.Wait()
			if elapsed := time.Since(start); elapsed != taskDuration || len(pool.idle) != taskCount {
				t.Errorf("the tasks took %v and left %d idle workers, expected %v and %d", elapsed, len(pool.idle), taskDuration, taskCount)
			}
		}
		time.Sleep(maxIdleDuration)
	})
}

func TestWorkerPoolPanicsInTheCallerAndKeepsServing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pool workerPool
		defer time.Sleep(2 * maxIdleDuration)
		func() {
			defer func() {
				if text := fmt.Sprint(recover()); !strings.Contains(text, "injected") || !strings.Contains(text, "workers_test.go") {
					t.Errorf("the panic was %q, expected the task's value and stack", text)
				}
			}()
			pool.run(func() { panic("injected") })
		}()
		hasRun := false
		if pool.run(func() { hasRun = true }); !hasRun {
			t.Error("the next task did not run")
		}
	})
}
