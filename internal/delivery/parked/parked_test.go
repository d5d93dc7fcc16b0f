package parked

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pushsieve/pushsieve/internal/cli/messagefile"
	"github.com/pushsieve/pushsieve/internal/gcp/quota"
	"github.com/pushsieve/pushsieve/internal/testkit"
	"github.com/pushsieve/pushsieve/message"
	"github.com/pushsieve/pushsieve/projection"
)

func TestMain(m *testing.M) {
	testkit.SeedProperties(300)
	m.Run()
}

func formatRecord(r Record) string {
	edited := "none"
	if r.Edited != nil {
		edited = fmt.Sprintf("%q %q %v", r.Edited.ID, r.Edited.OrderingKey, r.Edited.Attributes)
	}
	m := r.Message
	return fmt.Sprintf("%q %v body=%q attributes=%v wrapper=%v %q %d %d edited=%s", []string{r.Reason, r.RulesVersion, r.Route, r.Target, r.Key}, m.Shape, m.Body,
		m.Attributes, m.Wrapper, []string{m.ID, m.Time, m.OrderingKey, m.Topic, m.Subscription}, m.DeliveryAttempt, m.Hops, edited)
}

var (
	texts = rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"", "a=b&c", "\xff", "line\nbreak", strings.Repeat("v", 1024), strings.Repeat("v", 1025)}))
	keys  = rapid.OneOf(rapid.StringN(1, 8, -1), rapid.SampledFrom([]string{
		"", "googclient_x", "GOOG", "pushsieve-target", "Pushsieve-Format", "pushsieve-attr-x", "pushsieve-packed", "set.x", "content-type",
		"ce-type", "relay.topic", "CloudPubSubDeadLetterSourceSubscription", strings.Repeat("k", 256), "goog" + strings.Repeat("k", 252),
	}))
	attributes = rapid.Custom(func(t *rapid.T) message.Attribute {
		return message.Attribute{Key: keys.Draw(t, "key"), Value: texts.Draw(t, "value"), Origin: message.Origin(rapid.IntRange(0, 1).Draw(t, "origin"))}
	})
)

func drawRecord(t *rapid.T) Record {
	m := &message.Message{
		Attributes: rapid.SliceOf(attributes).Draw(t, "attributes"),
		Body:       []byte(rapid.OneOf(texts, rapid.Just(`{"specversion":"1.0","id":"e","source":"/s","type":"t","data":{}}`)).Draw(t, "body")),
		ID:         texts.Draw(t, "id"), Time: texts.Draw(t, "time"), OrderingKey: texts.Draw(t, "ordering key"),
		Topic: rapid.SampledFrom([]string{"", "orders"}).Draw(t, "topic"), Subscription: texts.Draw(t, "subscription"),
		Shape: message.Shape(rapid.IntRange(0, int(message.Bare)).Draw(t, "shape")), Hops: rapid.IntRange(0, 8).Draw(t, "hops"),
		DeliveryAttempt: rapid.IntRange(0, 100).Draw(t, "attempt"),
	}
	for i := range rapid.SampledFrom([]int{0, 0, 80, 100, 300}).Draw(t, "more") {
		m.Attributes = append(m.Attributes, message.Attribute{Key: fmt.Sprint("n", i)})
	}
	if m.Shape == message.Eventarc {
		m.Wrapper = message.Attributes{{Key: "ce-id", Value: "a%2Fb", Origin: message.Header}}
	}
	projection.Project(m)
	r := Record{Message: m, Reason: texts.Draw(t, "reason"), RulesVersion: "v", Route: "r", Target: "t", Key: "k"}
	if rapid.Bool().Draw(t, "has an action") {
		r.Edited = m.Clone()
		r.Edited.ID, r.Edited.OrderingKey = texts.Draw(t, "new id"), texts.Draw(t, "new ordering key")
		r.Edited.Attributes = slices.DeleteFunc(r.Edited.Attributes, func(message.Attribute) bool { return rapid.Bool().Draw(t, "remove") })
		for _, a := range rapid.SliceOf(attributes).Draw(t, "set") {
			r.Edited.Attributes.Set(a)
		}
	}
	return r
}

func TestRecordRoundTripsWithinTopicLimits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		record := drawRecord(t)
		recordMessage := record.Encode()
		published := recordMessage.Attributes.Map()
		published[projection.HopsAttribute] = "1"
		// Pub/Sub adds these if it dead-letters the record itself.
		for _, name := range []string{"DeliveryCount", "Subscription", "SubscriptionProject", "TopicPublishTime", "DeliveryErrorMessage"} {
			published[deadLetterPrefix+name] = "x"
		}
		if err := quota.Check("t", recordMessage.Body, message.FromMap(published), ""); err != nil || slices.ContainsFunc(recordMessage.Attributes, func(a message.Attribute) bool { return quota.Reserved(a.Key) }) {
			t.Fatalf("%v in %v", err, recordMessage.Attributes)
		}
		pulled := &message.Message{Attributes: message.FromMap(published), Body: recordMessage.Body, ID: "another"}
		projection.Project(pulled)
		got, err := Decode(pulled)
		if err != nil || formatRecord(got) != formatRecord(record) {
			t.Fatalf("%v\n got %s\nexpected %s", err, formatRecord(got), formatRecord(record))
		}
	})
}

// Users store records, so these two files may gain lines but never change.
func TestStoredFormat1RecordsDecode(t *testing.T) {
	file, err := os.Open("testdata/format-1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var got strings.Builder
	for entry, err := range messagefile.Read("format-1.jsonl", file) {
		if err != nil {
			t.Fatal(err)
		}
		record, err := Decode(entry.Message)
		fmt.Fprintln(&got, formatRecord(record), record.NoData, err)
	}
	if expected, _ := os.ReadFile("testdata/format-1.txt"); got.String() != string(expected) {
		t.Errorf("got:\n%s", &got)
	}
}

func TestPubSubDeadLetterIsRestored(t *testing.T) {
	record, err := Decode(&message.Message{Subscription: "projects/p/subscriptions/dead", Attributes: message.FromMap(map[string]string{
		"site": "pune", deadLetterPrefix + "Subscription": "in", deadLetterPrefix + "SubscriptionProject": "acme",
		deadLetterPrefix + "TopicPublishTime": "2027-01-01T00:00:00+00:00", deadLetterPrefix + "DeliveryCount": "5",
	})})
	m := record.Message
	if got, expected := fmt.Sprint(m.Attributes.Map(), m.Subscription, " ", m.Time), "map[site:pune]projects/acme/subscriptions/in 2027-01-01T00:00:00+00:00"; err != nil || got != expected {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestInvalidRecordsAreRejected(t *testing.T) {
	for expected, attributes := range map[error]map[string]string{
		ErrNewerFormat: {keyVersion: "2"},
		errCorrupt:     {keyVersion: "1", keyShape: "push", keyPacked: "true"},
	} {
		if _, err := Decode(&message.Message{Attributes: message.FromMap(attributes)}); !errors.Is(err, expected) {
			t.Errorf("got %v, expected %v", err, expected)
		}
	}
}
