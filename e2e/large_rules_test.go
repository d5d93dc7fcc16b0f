package e2e

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pushsieve/pushsieve/internal/testkit"
)

var (
	reloadRouteCount = flag.Int("routes", 5000, "the number of routes in TestLargeRulesReloadUnderLoad, from 5000 to 200000")
	instanceMiB      = flag.Int("instance-mib", 512, "the memory of the instance in TestLargeRulesReloadUnderLoad")
	changesAllRoutes = flag.Bool("change-all", false, "each reload in TestLargeRulesReloadUnderLoad changes every rule and URL")
)

// formatTenantRoutes returns routes with a URL each, and version routes before them, so that each version moves all routes.
func formatTenantRoutes(url string, routeCount, version int) string {
	document := []byte("routes:\n")
	for i := range version {
		document = fmt.Appendf(document, "- {name: v%d, sql: version = '%[1]d', to: '%s/v%[1]d'}\n", i, url)
	}
	suffix := ""
	if *changesAllRoutes {
		suffix = fmt.Sprintf("%*s", version, "")
		url = fmt.Sprintf("%s/%d", url, version)
	}
	for i := range routeCount - version {
		document = fmt.Appendf(document, "- name: r%d\n  sql: name %s= 'n%[1]d'\n  to: %[3]s/%[1]d\n", i, suffix, url)
	}
	return string(document)
}

func TestLargeRulesReloadUnderLoad(t *testing.T) {
	url, copyCount := newCountingTarget(t)
	source, routeCount, args := newFileSource(t), *reloadRouteCount, []string{"--reload", "100ms"}
	if routeCount > 5000 {
		args = nil // the default interval
	}
	source.put(formatTenantRoutes(url, routeCount, 0))
	start := time.Now()
	server := testkit.Serve(t, listInstanceEnv(*instanceMiB), append(args, "--rules", source.location)...)
	t.Logf("started in %v", time.Since(start))

	const workerCount, activeRouteCount = 4, 1000
	client, pushCounts, maxLatencies := newTestClient(t, h2c), make([]int, workerCount), make([]time.Duration, workerCount)
	stop := startWorkers(t, workerCount, func(ctx context.Context, worker int) {
		for ; ctx.Err() == nil && !t.Failed(); pushCounts[worker]++ {
			m, start := message{Attributes: attributes{"name": fmt.Sprint("n", pushCounts[worker]%activeRouteCount)}}, time.Now()
			client.push(context.Background(), server.URL, m).expectStatus(t, http.StatusNoContent)
			maxLatencies[worker] = max(maxLatencies[worker], time.Since(start))
		}
	})
	for version := 1; version <= 3; version++ {
		previous := getHealth(t, server)
		source.put(formatTenantRoutes(url, routeCount, version))
		testkit.WaitUntil(t, testTimeout, "the new rules", func() bool { return getHealth(t, server) != previous })
		if getHealth(t, server).Status != "ok" {
			t.Fatalf("version %d was refused:\n%s", version, server.Logs())
		}
	}
	stop()
	pushCount := 0
	for _, count := range pushCounts {
		pushCount += count
	}
	if int(copyCount.Load()) != pushCount {
		t.Errorf("%d copies arrived, expected %d", copyCount.Load(), pushCount)
	}
	t.Logf("%d messages, with a maximum latency of %v", pushCount, slices.Max(maxLatencies))
	expectPeakUnder(t, server, min(*instanceMiB, 450))
}

func TestRulesThatDoNotFitAreRefused(t *testing.T) {
	url, copyCount := newCountingTarget(t)
	source, env := newFileSource(t), []string{"GOMAXPROCS=1", "GOMEMLIMIT=32MiB"}
	source.put(formatTenantRoutes(url, 10, 0))
	server := testkit.Serve(t, env, "--rules", source.location, "--reload", "100ms")
	previous := getHealth(t, server)

	source.put(formatTenantRoutes(url, 60_000, 0))
	testkit.WaitUntil(t, testTimeout, "/health to say stale", func() bool { return getHealth(t, server) == healthReport{"stale", previous.Rules} })
	newTestClient(t, h2c).push(t.Context(), server.URL, message{Attributes: attributes{"name": "n9"}}).expectStatus(t, http.StatusNoContent)
	if copyCount.Load() != 1 {
		t.Errorf("the old rules delivered %d copies, expected 1", copyCount.Load())
	}
	expectedError := source.location + " does not fit in memory"
	testkit.WaitUntil(t, testTimeout, "the error to be logged", func() bool { return strings.Contains(server.Logs(), expectedError) })
	expectPeakUnder(t, server, 90)

	_, stderr := runCommand(t, 2, env, testkit.Binary(t), "serve", "--rules", source.location)
	testkit.ExpectContains(t, stderr, expectedError, "of 32 MiB")
}
