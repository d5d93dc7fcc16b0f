package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pushsieve/pushsieve/internal/heap"
	"github.com/pushsieve/pushsieve/internal/testkit"
)

// listInstanceEnv returns the settings that the server chooses in a container with one CPU and memoryMiB.
func listInstanceEnv(memoryMiB int) []string {
	return []string{"GOMAXPROCS=1", fmt.Sprint("GOGC=", heap.ServerGCPercent), fmt.Sprintf("GOMEMLIMIT=%.0fMiB", heap.MemoryLimitRatio*float64(memoryMiB))}
}

// serveOnSmallInstance runs the server with the CPU and memory settings of a 512 MiB instance.
func serveOnSmallInstance(t testing.TB, env []string, rules string, args ...string) *testkit.Server {
	env = slices.Concat(env, listInstanceEnv(512))
	return testkit.Serve(t, env, append(args, "--rules", writeTempFile(t, rules))...)
}

func expectPeakUnder(t *testing.T, server *testkit.Server, limitMiB int) {
	t.Helper()
	// The race detector multiplies memory use, and only Linux has /proc.
	if testkit.RaceEnabled || runtime.GOOS != "linux" {
		return
	}
	peakMiB := readPeakMiB(t, server)
	t.Logf("peak memory: %d MiB", peakMiB)
	if peakMiB >= limitMiB {
		t.Errorf("peak memory is %d MiB, expected under %d MiB", peakMiB, limitMiB)
	}
}

func formatJSONPayload(size int) string {
	return `{"text":"` + strings.Repeat("x", max(size-11, 0)) + `"}`
}

func TestLargeMessageToManyTemplatedTargets(t *testing.T) {
	targetCount := 64
	if testing.Short() || testkit.RaceEnabled {
		targetCount = 8
	}
	url, count := newCountingTarget(t)
	server := serveOnSmallInstance(t, nil, formatFanOut(url, targetCount, `body: {event: "{{= data }}"}`), "--deadline", "80s")
	newTestClient(t, h2c).push(t.Context(), server.URL, message{Data: []byte(formatJSONPayload(9_000_000))}).expectStatus(t, http.StatusNoContent)
	if count.Load() != int64(targetCount) {
		t.Errorf("%d copies arrived, expected %d", count.Load(), targetCount)
	}
	expectPeakUnder(t, server, 400)
}

func TestBatchWithTooManyCopiesIsRefusedBeforeAnySend(t *testing.T) {
	for _, targetCount := range []int{20, 300} {
		url, count := newCountingTarget(t)
		server := serveOnSmallInstance(t, nil, formatFanOut(url, targetCount, ""))
		response := newTestClient(t, h2c).postBatch(t.Context(), server.URL, newBatch(10_000, "1")).expectStatus(t, http.StatusRequestEntityTooLarge)
		testkit.ExpectContains(t, response.body, "limit of 50000 copies", "smaller batches")
		if count.Load() != 0 {
			t.Errorf("%d copies were sent to %d targets, expected none", count.Load(), targetCount)
		}
		expectPeakUnder(t, server, 400)
	}
}

func TestWideFanOutToSlowTargetsIsBoundedAndMakesProgress(t *testing.T) {
	var inFlightCount atomic.Int64
	url := newTarget(t, func(_ http.ResponseWriter, r *http.Request, _ []byte) {
		if count := inFlightCount.Add(1); count == 1025 {
			t.Error("more than 1024 sends are in flight")
		}
		sleepUnlessCancelled(r.Context(), 2*time.Second)
		inFlightCount.Add(-1)
	})
	server, client := serveOnSmallInstance(t, nil, formatFanOut(url, 64, "")), newTestClient(t, h2c)
	statusCounts := map[int]int{}
	for _, response := range sendConcurrently(t, 200, func(ctx context.Context, _ int) httpResult {
		return client.push(ctx, server.URL, message{Data: []byte("x")})
	})() {
		statusCounts[response.status]++
	}
	t.Logf("responses by status: %v", statusCounts)
	if accepted := statusCounts[http.StatusNoContent]; accepted == 0 || accepted+statusCounts[http.StatusServiceUnavailable] != 200 {
		t.Errorf("responses by status are %v, expected some 204 and otherwise 503", statusCounts)
	}
	expectPeakUnder(t, server, 400)
}

func TestManyRoutesWithAURLEachFitInMemory(t *testing.T) {
	if testing.Short() || testkit.RaceEnabled {
		t.Skip("loading 100,000 routes takes seconds")
	}
	url, count := newCountingTarget(t)
	rules := []byte("routes:\n")
	for i := range 100_000 {
		rules = fmt.Appendf(rules, "- {name: r%d, sql: name = 'n%[1]d', to: '%[2]s/%[1]d'}\n", i, url)
	}
	server := testkit.Serve(t, listInstanceEnv(256), "--rules", writeTempFile(t, string(rules)))
	newTestClient(t, h2c).push(t.Context(), server.URL, message{Attributes: attributes{"name": "n99999"}}).expectStatus(t, http.StatusNoContent)
	if count.Load() != 1 {
		t.Errorf("%d copies arrived, expected 1", count.Load())
	}
	expectPeakUnder(t, server, 256)
}

func TestReloadsDropTheStateOfRemovedTopics(t *testing.T) {
	if testing.Short() {
		t.Skip("30 reloads take seconds")
	}
	const reloadCount, topicCount = 30, 200
	formatRules := func(version int) string {
		rules := formatFanOut(fmt.Sprintf("projects/test/topics/v%d", version), topicCount, "")
		return strings.NewReplacer(fmt.Sprintf("/v%d/", version), fmt.Sprintf("/v%d-", version), "name: all", fmt.Sprintf("name: v%d", version)).Replace(rules)
	}
	path := writeTempFile(t, formatRules(0))
	server, client := testkit.Serve(t, append(serveTopics(t, acceptPublish), "GOGC=10"), "--rules", path, "--reload", "1ms"), newTestClient(t, http1)
	var heapBytes []float64
	for version := range reloadCount {
		testkit.WriteFile(t, path+".new", formatRules(version))
		testkit.Must(t, os.Chtimes(path+".new", time.Time{}, time.Now().Add(time.Duration(version-100)*time.Minute)))
		testkit.Must(t, os.Rename(path+".new", path))
		testkit.WaitUntil(t, testTimeout, "the new rules to deliver", func() bool {
			return client.push(t.Context(), fmt.Sprintf("%s/routes/v%d", server.URL, version), message{Data: []byte("x")}).status == http.StatusNoContent
		})
		heapBytes = append(heapBytes, getMetric(t, server, "go_memstats_heap_alloc_bytes"))
	}
	early, late := slices.Min(heapBytes[5:10]), slices.Min(heapBytes[reloadCount-5:])
	t.Logf("the heap grew by %.0f KiB", (late-early)/1024)
	if early == 0 || late-early > 2<<20 {
		t.Errorf("the heap grew from %.0f to %.0f bytes over %d reloads of %d topics, expected under 2 MiB", early, late, reloadCount-10, topicCount)
	}
}
