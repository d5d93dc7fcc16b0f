// Package fakegcp runs loopback replacements for Google's token issuer and Cloud Tasks.
package fakegcp

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/pushsieve/pushsieve/internal/testkit"
)

// The identity that tokens carry.
const (
	Email    = "push@bench.iam.gserviceaccount.com"
	Audience = "https://pushsieve.example.com"
)

// Google starts each fake on first need. It is for one goroutine.
type Google struct {
	testingAdapter testingAdapter
	keysURL, token string
}

// New keeps this process and its children from looking for the real Google. The fakes write only under tempDir.
func New(tempDir string) *Google {
	testkit.Offline()
	return &Google{testingAdapter: testingAdapter{tempDir: tempDir}}
}

// Close stops whatever was started.
func (g *Google) Close() { g.testingAdapter.runCleanups() }

// Token returns a push token that is good for an hour, and the URL of the keys that verify it.
func (g *Google) Token() (token, keysURL string, err error) {
	if g.token == "" {
		err = g.testingAdapter.catchFailure(func() {
			key := testkit.NewSigningKey(&g.testingAdapter, "bench")
			server := httptest.NewServer(testkit.ServeKeys(key))
			g.testingAdapter.Cleanup(server.Close)
			g.keysURL, g.token = server.URL, key.Sign(&g.testingAdapter, testkit.PushClaims(Email, Audience))
		})
	}
	return g.token, g.keysURL, err
}

// testingAdapter implements the part of testing.TB that testkit's helpers use, so that they can run outside a test.
type testingAdapter struct {
	testing.TB
	ctx      context.Context
	tempDir  string
	cleanups []func()
}

type failure string

func (k *testingAdapter) Helper()                           {}
func (k *testingAdapter) TempDir() string                   { return k.tempDir }
func (k *testingAdapter) Cleanup(f func())                  { k.cleanups = append(k.cleanups, f) }
func (k *testingAdapter) Fatal(args ...any)                 { panic(failure(fmt.Sprint(args...))) }
func (k *testingAdapter) Fatalf(format string, args ...any) { k.Fatal(fmt.Sprintf(format, args...)) }
func (k *testingAdapter) Skipf(format string, args ...any)  { k.Fatalf(format, args...) }
func (k *testingAdapter) Context() context.Context          { return k.ctx }
func (k *testingAdapter) Error(args ...any)                 { log.Print(args...) }
func (k *testingAdapter) Errorf(format string, args ...any) { log.Printf(format, args...) }

func (k *testingAdapter) runCleanups() {
	for _, cleanup := range slices.Backward(k.cleanups) {
		cleanup()
	}
}

// catchFailure returns what would have failed the test.
func (k *testingAdapter) catchFailure(helpers func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = errors.New(string(cause))
		default:
			panic(cause)
		}
	}()
	helpers()
	return nil
}
