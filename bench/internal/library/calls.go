// Package library has the calls of pushsieve's exported functions that the api suite times. Each checks its result.
package library

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/pushsieve/pushsieve/bench/internal/workload"
	"github.com/pushsieve/pushsieve/filter"
	"github.com/pushsieve/pushsieve/message"
	"github.com/pushsieve/pushsieve/projection"
	"github.com/pushsieve/pushsieve/router"
)

// Call processes the message at index, and returns an error unless the result is right.
type Call func(index int) error

// Prepare does the work that is not timed.
type Prepare func([]workload.Message) (Call, error)

// Calls lists the functions besides filter.Set and router.Router.
var Calls = []struct {
	Name     string
	Encoding workload.Encoding
	Prepare  Prepare
}{
	{"message.New", workload.JSON, prepareNew},
	{"Rule.MatchContext", workload.JSON, prepareMatch},
	{"Rule.MatchContext, with a gzip Decoder", workload.Gzip, prepareMatch},
	{"Rule.Explain", workload.JSON, prepareExplain},
	{"Action.Apply, reading the payload", workload.JSON, prepareAction},
	{"Expression.Eval", workload.JSON, prepareExpression},
	{"projection.ToEvent, of a Pub/Sub message", workload.JSON, prepareToEvent},
	{"projection.FromEvent, of messagePublished", workload.JSON, prepareFromEvent},
	{"projection.FromEvent and ToEvent, of another event", workload.JSON, prepareRoundTrip},
	{"PullHandler.Handle, payload rule", workload.JSON, preparePull},
}

// input is a message in the forms that the calls take.
type input struct {
	workload.Message
	attributes map[string]string
	message    *message.Message
}

// newCall returns a Call of process, on the inputs for messages.
func newCall(messages []workload.Message, process func(*input) error) Call {
	inputs, payloads := make([]input, len(messages)), map[string][]byte{}
	for i, m := range messages {
		if payloads[m.Payload] == nil {
			payloads[m.Payload] = []byte(m.Payload)
		}
		inputs[i] = input{m, m.MapAttributes(), message.New(payloads[m.Payload], m.MapAttributes())}
		inputs[i].message.ID = workload.FormatID(i)
	}
	return func(index int) error { return process(&inputs[index]) }
}

func checkEqual[T comparable](actual, expected T) error {
	if actual != expected {
		return fmt.Errorf("got %v, expected %v", actual, expected)
	}
	return nil
}

// checkMessage compares the payload's length, since comparing its bytes could take longer than the call.
func (in *input) checkMessage(m *message.Message, tenantKey string) error {
	tenant, _ := m.Attributes.Get(tenantKey)
	return cmp.Or(checkEqual(len(m.Payload()), len(in.Payload)), checkEqual(tenant, in.attributes["tenant"]))
}

// NewSetCall returns the Prepare of a filter.Set with these rules, of which exactly one matches each matching message.
func NewSetCall(rules []workload.Rule, isGroup bool, topic string) Prepare {
	options := filter.Options{Parameters: map[string]filter.Value{"regions": filter.List(filter.String("eu"), filter.String("uk"), filter.String("ch"))}}
	return func(messages []workload.Message) (_ Call, err error) {
		entries := make([]filter.Entry, len(rules))
		for i, rule := range rules {
			if rule.SQL != "" {
				entries[i].Rule, err = filter.ParseSQL(rule.SQL, options)
			} else {
				entries[i].Rule, err = filter.ParsePubSub(rule.Filter)
			}
			if err != nil {
				return nil, err
			}
			if isGroup {
				entries[i].Group = "tiers"
			}
			entries[i].Topics = strings.Fields(topic)
		}
		set := filter.NewEntrySet(entries)
		var hits []filter.Hit
		return newCall(messages, func(in *input) error {
			in.message.Topic = topic
			if hits = set.Match(in.message, hits[:0]); len(hits) != 1 || !in.ShouldMatch {
				return cmp.Or(checkEqual(len(hits), 0), checkEqual(false, in.ShouldMatch))
			}
			return checkEqual(hits[0], filter.Hit{Index: in.Tenant % len(rules)})
		}), nil
	}
}

func prepareNew(messages []workload.Message) (Call, error) {
	return newCall(messages, func(in *input) error { return in.checkMessage(message.New(in.message.Body, in.attributes), "tenant") }), nil
}

// gzipDecoder is a message.Decoder as a program would write one, for one goroutine.
type gzipDecoder struct {
	reader gzip.Reader
	buffer bytes.Buffer
}

func (d *gzipDecoder) Decode(_ context.Context, m *message.Message) (message.View, error) {
	err := d.reader.Reset(bytes.NewReader(m.Payload()))
	if d.buffer.Reset(); err == nil {
		_, err = io.Copy(&d.buffer, &d.reader)
	}
	return message.View{Kind: message.JSON, Bytes: d.buffer.Bytes()}, err
}

func prepareMatch(messages []workload.Message) (Call, error) {
	rule, err := filter.ParseSQL(workload.PayloadRule.SQL, filter.Options{})
	var decoder gzipDecoder
	return newCall(messages, func(in *input) error {
		if in.Encoding == workload.Gzip {
			in.message.SetDecoder(&decoder)
		}
		isMatch, err := rule.MatchContext(context.Background(), in.message)
		return cmp.Or(err, checkEqual(isMatch, in.ShouldMatch))
	}), err
}

func prepareExplain(messages []workload.Message) (Call, error) {
	rule, err := filter.ParseSQL(workload.PayloadRule.SQL, filter.Options{})
	return newCall(messages, func(in *input) error {
		return checkEqual(rule.Explain(in.message).Verdict == filter.True, in.ShouldMatch)
	}), err
}

func prepareAction(messages []workload.Message) (Call, error) {
	action, err := filter.ParseAction("SET customer = data.order.tenant; REMOVE tier", filter.Options{})
	return newCall(messages, func(in *input) error {
		changed, err := action.Apply(in.message, "orders")
		if err != nil {
			return err
		}
		return in.checkMessage(changed, "customer")
	}), err
}

func prepareExpression(messages []workload.Message) (Call, error) {
	expression, err := filter.ParseExpression("coalesce(data.order.customer, trim(data.order.tenant))", filter.Options{})
	return newCall(messages, func(in *input) error {
		value, err := expression.Eval(in.message)
		return cmp.Or(err, checkEqual(value.String(), in.attributes["tenant"]))
	}), err
}

func preparePull(messages []workload.Message) (Call, error) {
	var output byteCounter
	rt, err := router.New(context.Background(), router.Config{SQL: workload.PayloadRule.SQL, To: []string{"-"}, Stdout: &output, Stderr: io.Discard})
	if err != nil {
		return nil, err
	}
	handler, err := rt.NewPullHandler(context.Background(), router.Subscription{Name: "projects/bench/subscriptions/orders"})
	callCount := 0
	return newCall(messages, func(in *input) error {
		output, callCount = 0, callCount+1
		shouldAck := handler.Handle(&projection.Pulled{Data: in.message.Body, Attributes: in.attributes, ID: workload.FormatID(callCount)})
		return cmp.Or(checkEqual(shouldAck, true), checkEqual(int(output) > len(in.Payload), in.ShouldMatch))
	}), err
}

type byteCounter int

func (c *byteCounter) Write(text []byte) (int, error) {
	*c += byteCounter(len(text))
	return len(text), nil
}
