package payload

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/pushsieve/pushsieve/internal/gcp"
	"github.com/pushsieve/pushsieve/internal/lazyregexp"
	"github.com/pushsieve/pushsieve/message"
)

const (
	fetchTimeout = 4 * time.Second
	// failureLifetime is how long a failed fetch is reused, so that a backlog does not become a request for each message.
	failureLifetime = time.Second
	// maxCachedRevisions applies to each schema. Pub/Sub keeps at most 20 revisions.
	maxCachedRevisions = 64
	maxResponseBytes   = 4 << 20
	// A sender can make up revision ids, and each fetch counts against the project's administrator quota.
	fetchesPerSecond = 5
)

var revisionPattern = lazyregexp.New(`^[0-9A-Za-z][0-9A-Za-z-]{0,63}$`)

// remoteSchema is one schema of Pub/Sub's schema service. It is safe for concurrent use.
type remoteSchema struct {
	name      string
	getClient func() *gcp.Client
	// fetchSemaphore allows one fetch at a time. Cached revisions do not wait for it.
	fetchSemaphore chan struct{}
	limiter        *rate.Limiter

	mutex sync.RWMutex
	// Separate maps, so that made-up ids cannot evict real revisions.
	revisions, failures map[string]fetchResult
}

type fetchResult struct {
	schema    *Schema
	err       error
	expiresAt time.Time // zero for a revision, which is immutable
}

func newRemoteSchema(name string, getClient func() *gcp.Client) *remoteSchema {
	return &remoteSchema{
		name: name, getClient: getClient, fetchSemaphore: make(chan struct{}, 1), limiter: rate.NewLimiter(fetchesPerSecond, maxCachedRevisions),
		revisions: map[string]fetchResult{}, failures: map[string]fetchResult{},
	}
}

func (r *remoteSchema) inheritRevisions(previous *remoteSchema) {
	previous.mutex.RLock()
	revisions := maps.Clone(previous.revisions)
	previous.mutex.RUnlock()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.revisions = revisions
}

func (r *remoteSchema) getRevision(ctx context.Context, revisionID string) (*Schema, error) {
	if result, found := r.findCached(revisionID); found {
		return result.schema, result.err
	}
	if !revisionPattern.Get().MatchString(revisionID) {
		return nil, &message.DecodeError{
			Cause:  "names no revision of " + r.name + " in " + revisionAttribute + ", or one that was deleted",
			Remedy: "give the schema as a file, with avro: or protobuf: under payloads:",
		}
	}
	select {
	case r.fetchSemaphore <- struct{}{}:
		defer func() { <-r.fetchSemaphore }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	result, found := r.findCached(revisionID)
	if !found {
		if result = r.loadRevision(ctx, revisionID); result.err == nil || ctx.Err() == nil {
			r.storeResult(revisionID, result)
		}
	}
	return result.schema, result.err
}

func (r *remoteSchema) findCached(revisionID string) (fetchResult, bool) {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	if result, found := r.revisions[revisionID]; found {
		return result, true
	}
	result := r.failures[revisionID]
	return result, time.Now().Before(result.expiresAt)
}

func (r *remoteSchema) storeResult(revisionID string, result fetchResult) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	cache := r.revisions
	if !result.expiresAt.IsZero() {
		cache = r.failures
	}
	for evictedID := range cache {
		if len(cache) < maxCachedRevisions {
			break
		}
		delete(cache, evictedID)
	}
	cache[revisionID] = result
}

// schemaResource is the JSON of google.pubsub.v1.Schema.
type schemaResource struct {
	Type       string `json:"type"`
	Definition string `json:"definition"`
	Compiled   struct {
		RootMessage string `json:"rootMessage"`
		Bytes       []byte `json:"compiledBytes"`
	} `json:"compiledProtoSchema"`
}

func (r *remoteSchema) loadRevision(ctx context.Context, revisionID string) (result fetchResult) {
	resource, err := r.fetchRevision(ctx, revisionID)
	switch {
	case err != nil:
		return fetchResult{err: r.newFetchError(err), expiresAt: time.Now().Add(failureLifetime)}
	case resource.Type == "AVRO":
		result.schema, err = CompileAvro(resource.Definition)
	case resource.Compiled.Bytes != nil:
		result.schema, err = CompileDescriptorSet(resource.Compiled.Bytes, resource.Compiled.RootMessage)
	default:
		result.schema, err = CompileProtobuf(resource.Definition, "")
	}
	if err != nil {
		return fetchResult{err: &message.DecodeError{
			Cause:  fmt.Sprintf("needs a revision of %s that does not compile: %.300s", r.name, err),
			Remedy: "give the schema as a file, with avro: or protobuf: under payloads:",
		}}
	}
	return result
}

func (r *remoteSchema) fetchRevision(ctx context.Context, revisionID string) (resource schemaResource, err error) {
	if !r.limiter.Allow() {
		return resource, fmt.Errorf("over the limit of %d fetches a second", fetchesPerSecond)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout, fmt.Errorf("request timed out after %v", fetchTimeout))
	defer cancel()
	response, err := r.getClient().Get(ctx, "/v1/"+escapeSchemaName(r.name)+"@"+revisionID+"?view=FULL")
	if err != nil {
		return resource, err
	}
	defer response.Body.Close()
	if json.UnmarshalRead(io.LimitReader(response.Body, maxResponseBytes), &resource) != nil || resource.Definition == "" && resource.Compiled.Bytes == nil {
		return resource, errors.New("the response is incomplete, or is not a schema")
	}
	return resource, nil
}

// newFetchError leaves out the service's message, which quotes the revision id: that is an attribute's value.
func (r *remoteSchema) newFetchError(err error) error {
	decodeErr := &message.DecodeError{IsTransient: true}
	status, problem := gcp.Status(err), err.Error()
	switch status {
	case http.StatusForbidden:
		decodeErr.Remedy = "grant roles/pubsub.viewer on the schema to the service's account"
	case http.StatusNotFound:
		decodeErr.Remedy = "check pubsub_schema:, or give a deleted revision as a file, with avro: or protobuf:"
	}
	if status != 0 {
		problem = fmt.Sprintf("%d %s", status, http.StatusText(status))
	}
	decodeErr.Cause = "needs the schema " + r.name + ", which cannot be fetched now: " + problem
	return decodeErr
}
