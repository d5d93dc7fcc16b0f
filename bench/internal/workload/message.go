// Package workload makes the messages and the rules of every job, from a seed.
//
// A message is either matching or not, and every kind of rule here selects exactly
// the matching ones. So what must be forwarded is known without running any rule.
package workload

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
)

// Block is how many messages in a row hold exactly one matching message. Runs are
// whole blocks, so the share that matches is exact even in a short one.
const Block = 10

// Spec describes a stream of orders.
type Spec struct {
	Size     Size // of each JSON payload
	Tenants  int  // how many tenants have a rule; 0 means 1,000
	Encoding Encoding
	AllMatch bool // else one in ten
	HasNote  bool // adds order.note, a sentence that contains the tenant's name
	Family   Family
	Seed     uint64
	Topic    string // for the request's path
}

func (s Spec) newRandom() *rand.Rand { return rand.New(rand.NewPCG(1+s.Seed, 2)) }

// Message is one order, without its id.
type Message struct {
	ShouldMatch bool
	Tenant      int
	Attributes  []Pair
	Payload     string
	Encoding    Encoding
}

// MapAttributes returns the attributes as a map.
func (m Message) MapAttributes() map[string]string {
	attributes := map[string]string{}
	for _, pair := range m.Attributes {
		attributes[pair.Key] = pair.Value
	}
	return attributes
}

// Pair is an attribute or a header.
type Pair struct{ Key, Value string }

// encodedMessages caches the []Message of each Spec with an encoding that is slow to produce.
var encodedMessages sync.Map

// Messages returns the messages that a stream cycles through: 1,000, or fewer when they are large. They are read-only.
func (s Spec) Messages() []Message {
	if cached, found := encodedMessages.Load(s); found {
		return cached.([]Message)
	}
	messages := s.generateMessages()
	if s.Encoding >= Gzip {
		encodedMessages.Store(s, messages)
	}
	return messages
}

func (s Spec) generateMessages() []Message {
	random, encode := s.newRandom(), s.newEncoder()
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	tenants := cmp.Or(s.Tenants, 1000)
	var items string
	if s.Family != Irregular {
		items = lineItems(random, int(s.Size))
	}

	messages := make([]Message, Block*min(max(int(MB/s.Size), 1), 100))
	var matchingIndex int
	for i := range messages {
		if i%Block == 0 {
			matchingIndex = random.IntN(Block)
		}
		m := Message{ShouldMatch: s.AllMatch || i%Block == matchingIndex, Tenant: random.IntN(tenants), Encoding: s.Encoding}
		// Over 1 MB there are two distinct messages, since generating ten would take longer than the run.
		if first := slices.IndexFunc(messages[:i], func(other Message) bool { return other.ShouldMatch == m.ShouldMatch }); first >= 0 && s.Size > MB {
			messages[i] = messages[first]
			continue
		}
		region, cents := "eu", 90000+random.IntN(10000)
		if !m.ShouldMatch {
			region, cents = pick("us", "in", "br", "jp"), 10000+random.IntN(80000)
			m.Tenant += tenants * (1 + random.IntN(Block-1))
		}
		channel := pick("web-shop", "web-mobile", "web-kiosk")
		m.Attributes = []Pair{
			{"channel", channel}, {"currency", pick("EUR", "USD", "INR")}, {"kind", "order.paid"},
			{"region", region}, {"tenant", TenantName(m.Tenant)}, {"tier", pick("free", "standard", "premium")},
		}
		if s.Encoding == PubSubAvro {
			m.Attributes = append(m.Attributes, schemaAttributes...)
		}
		fields := fmt.Sprintf(`"id":"A-%04d","tenant":%q,"channel":%q,"total":%d.%02d`, i, TenantName(m.Tenant), channel, cents/100, cents%100)
		if s.HasNote {
			note := fmt.Sprintf("Customer %s at %s asked about the %s; %s.", pick("called", "wrote"), TenantName(m.Tenant),
				pick("invoice total", "delivery date"), pick("reply by the end of the week", "no further action is needed today"))
			fields += `,"note":"` + note + `"`
		}
		if s.Family == Irregular {
			m.Payload = encode(newIrregularOrder(random, fields, int(s.Size)))
		} else {
			m.Payload = encode(order(`{"order":{`+fields+`,"items":[`, items, int(s.Size)))
		}
		messages[i] = m
	}
	return messages
}

// TenantName is the value of the tenant attribute, and of order.tenant in the payload.
func TenantName(tenant int) string { return fmt.Sprintf("t%06d", tenant) }

// lineItems returns at least size bytes of objects, each followed by a comma.
func lineItems(random *rand.Rand, size int) string {
	names := []string{"Steel bolt M8", "Pump seal kit", "Café filter", `Hose 3/4\"`, "Pressure gauge"}
	var items strings.Builder
	for items.Len() < size {
		fmt.Fprintf(&items, `{"sku":"SKU-%05d","name":"%s","quantity":%d,"price":%d.%02d,"gift":%t},`,
			random.IntN(100000), names[random.IntN(len(names))], 1+random.IntN(20), random.IntN(200), random.IntN(100), random.IntN(8) == 0)
	}
	return items.String()
}

// order adds as many items as fit, and pads the rest with spaces.
func order(opening, items string, size int) string {
	const closing = "]}}"
	availableBytes := max(size-len(opening)-len(closing), 0)
	fitting := items[:strings.LastIndexByte(items[:availableBytes], '}')+1]
	return opening + fitting + strings.Repeat(" ", availableBytes-len(fitting)) + closing
}
