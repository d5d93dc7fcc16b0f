package replay

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc/status"
)

const (
	originTimeout = 10 * time.Second
	// maxOrigins bounds the lookups of one run, since a publisher can forge the subscription's name.
	maxOrigins = 1000
)

// origin is what a subscription tells the server about its messages. Pub/Sub's own dead letters
// name only the subscription.
type origin struct {
	route, topic string
	err          error // why the route is unknown
}

// originCache is keyed by subscription. It is not safe for concurrent use.
type originCache map[string]origin

func (c originCache) get(ctx context.Context, subscription string) origin {
	found, isCached := c[subscription]
	switch {
	case isCached:
	case !IsSubscription(subscription):
		found.err = errors.New("its source subscription has an invalid name")
	case len(c) == maxOrigins:
		found.err = fmt.Errorf("the dead letters name more than %d source subscriptions", maxOrigins)
	default:
		found = fetchOrigin(ctx, subscription)
		c[subscription] = found
	}
	return found
}

func fetchOrigin(ctx context.Context, name string) origin {
	ctx, cancel := context.WithTimeout(ctx, originTimeout)
	defer cancel()
	client, err := newPubSubClient(ctx, name)
	if err != nil {
		return origin{err: fmt.Errorf("creating the Pub/Sub client failed: %w", err)}
	}
	defer client.Close()
	subscription, err := client.SubscriptionAdminClient.GetSubscription(ctx, &pubsubpb.GetSubscriptionRequest{Subscription: name})
	if err != nil {
		return origin{err: fmt.Errorf("reading %q, which needs pubsub.subscriptions.get, failed with %s", name, status.Code(err))}
	}
	if endpoint := subscription.GetPushConfig().GetPushEndpoint(); endpoint != "" {
		return parseEndpoint(endpoint)
	}
	return origin{topic: subscription.GetTopic(), err: errors.New("its source is a pull subscription, whose route parameter only serve knows")}
}

// parseEndpoint reads /routes/{name}?topic={topic} or /topics/{topic}, after any prefix such as a function's name.
func parseEndpoint(endpoint string) origin {
	address, err := url.Parse(endpoint)
	if err != nil {
		return origin{err: errors.New("its source subscription's push endpoint is not a URL")}
	}
	segments := strings.Split(strings.TrimSuffix(address.EscapedPath(), "/"), "/")
	if len(segments) < 2 {
		return origin{}
	}
	name, _ := url.PathUnescape(segments[len(segments)-1]) // url.Parse has checked the escapes
	switch segments[len(segments)-2] {
	case "routes":
		return origin{route: name, topic: address.Query().Get("topic")}
	case "topics":
		return origin{topic: name}
	}
	return origin{}
}
