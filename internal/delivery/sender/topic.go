package sender

import (
	"context"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/pubsub/v2"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/pushsieve/pushsieve/internal/delivery/reason"
	"github.com/pushsieve/pushsieve/internal/gcp"
)

type topicSender struct {
	name    string
	client  *PubSubClient
	batcher batcher
}

func (t *topicSender) Send(ctx context.Context, out Outgoing) Response {
	start := time.Now()
	published, failure := renderPublication(t.name, &out)
	if failure != nil {
		return Response{Failure: failure}
	}
	client, err := t.client.get(t.name)
	if err != nil {
		return newTransientResponse("creating the Pub/Sub client failed: %v", err)
	}
	err = t.batcher.publish(ctx, published, func(ctx context.Context, messages []*pubsubpb.PubsubMessage) error {
		_, err := client.TopicAdminClient.Publish(ctx, &pubsubpb.PublishRequest{Topic: t.name, Messages: messages})
		return err
	})
	// The error's text can quote an attribute or the payload, so only its code is reported.
	switch {
	case err == nil:
		return Response{}
	case isRejection(err):
		return Response{Failure: &reason.Failure{Code: reason.Refused, Detail: "the topic rejected the message with InvalidArgument; it may violate the topic's schema"}}
	case ctx.Err() != nil:
		return describeInterruption(ctx, "publish", start)
	}
	return newTransientResponse("publish failed with %s", status.Code(err))
}

// PubSubClient creates the one Pub/Sub client on first use. It keeps nothing for a topic, so a reload leaves nothing behind.
type PubSubClient struct {
	mu     sync.Mutex
	client *pubsub.Client
}

// NewSender returns the sender for projects/P/topics/T.
func (c *PubSubClient) NewSender(topic string) Sender { return &topicSender{name: topic, client: c} }

func (c *PubSubClient) get(topic string) (_ *pubsub.Client, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client == nil {
		// Responses are small, and estimating a dynamic window would cost a ping for each.
		options := append(gcp.ListClientOptions(), option.WithGRPCDialOption(grpc.WithStaticConnWindowSize(1<<20)))
		// Topics are named in full, so the client's own project is never used.
		c.client, err = pubsub.NewClient(context.Background(), strings.Split(topic, "/")[1], options...)
	}
	return c.client, err
}

// Close does not wait for publishes: no request waits for them any more, so none was acknowledged.
func (c *PubSubClient) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client != nil {
		_ = c.client.Close()
	}
	c.client = nil
}
