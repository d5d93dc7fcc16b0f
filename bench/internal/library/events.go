package library

import (
	"cmp"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/pushsieve/pushsieve/bench/internal/workload"
	"github.com/pushsieve/pushsieve/projection"
)

func prepareToEvent(messages []workload.Message) (Call, error) {
	return newCall(messages, func(in *input) error {
		e, err := projection.ToEvent(in.message)
		if err != nil {
			return err
		}
		return cmp.Or(checkEqual(e.ID(), in.message.ID), checkEqual(len(e.Data()) > len(in.Payload), true))
	}), nil
}

// newEventCall returns a Call of process, on the event that newEvent makes of each message beforehand.
func newEventCall(messages []workload.Message, newEvent func(*input) (event.Event, error), process func(*input, event.Event) error) (Call, error) {
	eventsByPayload, events := map[string]event.Event{}, map[*input]event.Event{}
	call := newCall(messages, func(in *input) (err error) {
		if e, found := events[in]; found {
			return process(in, e)
		}
		if _, found := eventsByPayload[in.Payload]; !found {
			eventsByPayload[in.Payload], err = newEvent(in)
		}
		events[in] = eventsByPayload[in.Payload]
		return err
	})
	for index := range messages { // the first call for an index only makes its event
		if err := call(index); err != nil {
			return nil, err
		}
	}
	return call, nil
}

func prepareFromEvent(messages []workload.Message) (Call, error) {
	newEvent := func(in *input) (event.Event, error) { return projection.ToEvent(in.message) }
	return newEventCall(messages, newEvent, func(in *input, e event.Event) error {
		m, err := projection.FromEvent(e)
		if err != nil {
			return err
		}
		return in.checkMessage(m, "tenant")
	})
}

func prepareRoundTrip(messages []workload.Message) (Call, error) {
	newEvent := func(in *input) (event.Event, error) {
		e := event.New()
		e.SetID(in.message.ID)
		e.SetSource("/shop/checkout")
		e.SetType("com.example.order.paid")
		for key, value := range in.attributes {
			e.SetExtension(key, value)
		}
		return e, e.SetData(event.ApplicationJSON, in.message.Body)
	}
	return newEventCall(messages, newEvent, func(in *input, e event.Event) error {
		m, err := projection.FromEvent(e)
		if err != nil {
			return err
		}
		converted, err := projection.ToEvent(m)
		return cmp.Or(err, in.checkMessage(m, "ce-tenant"), checkEqual(len(converted.Data()), len(in.Payload)))
	})
}
