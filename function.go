// Package pushsieve registers the HTTP function Push with the Functions Framework,
// for `gcloud run deploy --function Push`. It serves the same handler as
// `pushsieve serve`, with the same PUSHSIEVE_* environment variables.
package pushsieve

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/GoogleCloudPlatform/functions-framework-go/functions"
	"github.com/alecthomas/kong"

	"github.com/pushsieve/pushsieve/internal/heap"
	"github.com/pushsieve/pushsieve/router"
)

func init() {
	handler := sync.OnceValue(newHandler)
	if os.Getenv("FUNCTION_TARGET") == "Push" {
		handler() // invalid rules must stop a new instance, not fail its requests
	}
	functions.HTTP("Push", func(w http.ResponseWriter, r *http.Request) { handler().ServeHTTP(w, r) })
}

// newHandler adds what the framework's server lacks: a read timeout, and a grace period after SIGTERM.
func newHandler() http.Handler {
	heap.Tune()
	heap.SetServerGCPercent()
	signal.Ignore(syscall.SIGPIPE) // as in `pushsieve serve`
	var config router.Config
	_, err := kong.Must(&config).Parse(nil)
	exitOnError(err)
	if subscriptions, err := config.ParseSubscriptions(); err != nil || len(subscriptions) > 0 {
		exitOnError(errors.New("PUSHSIEVE_SUBSCRIPTION is set, but a function has no CPU between requests to pull with: run `pushsieve serve`, or push to the function"))
	}
	handler, err := router.New(context.Background(), config)
	exitOnError(err)

	var inFlight atomic.Int64
	sigterm := make(chan os.Signal, 1)
	signal.Notify(sigterm, syscall.SIGTERM)
	go func() {
		<-sigterm
		graceCtx, _ := handler.BeginShutdown()
		for inFlight.Load() > 0 && graceCtx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		time.Sleep(100 * time.Millisecond) // the server writes the response after its handler returns
		handler.Close()
		os.Exit(0)
	}()

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		inFlight.Add(1)
		defer inFlight.Add(-1)
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(handler.Deadline()))
		handler.ServeHTTP(w, r)
		runtime.Gosched() // batches response writes as internal/socket does; the framework owns this listener
	})
}

func exitOnError(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "pushsieve:", err)
		os.Exit(2)
	}
}
