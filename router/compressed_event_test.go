package router_test

import (
	"testing"

	"github.com/pushsieve/pushsieve/internal/testkit"
	"github.com/pushsieve/pushsieve/router"
)

func TestCompressedStructuredEventIsMatchedLikeAPlainOne(t *testing.T) {
	compressed := compressGzip(t, formatEvent("e-1", "order.paid", `{"total":901}`))
	for name, labels := range map[string]attributes{"labelled": {"content-type": "application/cloudevents+json"}, "unlabelled": nil} {
		for _, rule := range []string{"ce.type = 'order.paid'", "data.total = 901"} {
			t.Run(name+"/"+rule, func(t *testing.T) {
				target := testkit.NewReceiver(t)
				startProxy(t, router.Config{SQL: rule, To: []string{target.URL}}, "").push(204, "/", envelope{ID: "1", Data: compressed, Attributes: labels})
				forwarded := parseEnvelope(t, requireRequests(t, target, 1)[0].Body)
				assertEqual(t, "payload", string(forwarded.Data), string(compressed))
				assertEqual(t, "attribute count", len(forwarded.Attributes), len(labels))
			})
		}
	}
}

func TestCompressedStructuredEventKeepsItsContextAfterMatching(t *testing.T) {
	compressed := compressGzip(t, formatEvent("e-1", "order.paid", `{"total":901,"email":"a@example.com"}`))
	push := func(t *testing.T, routeSettings, targetSettings string) testkit.Request {
		target := testkit.NewReceiver(t)
		p := startProxy(t, router.Config{}, "routes: [{name: r, sql: 1=1, to: t, %s}]\ntargets: {t: {url: '%s', %s}}", routeSettings, target.URL, targetSettings)
		p.push(204, "/", envelope{ID: "1", Data: compressed, Attributes: attributes{"content-encoding": "gzip"}})
		return requireRequests(t, target, 1)[0]
	}
	t.Run("action", func(t *testing.T) {
		forwarded := parseEnvelope(t, push(t, `action: "SET kind = ce.type; SET ce.type = 'new'; SET later = ce.type"`, "").Body)
		assertEqual(t, "kind", forwarded.Attributes["kind"], "order.paid")
		assertEqual(t, "later", forwarded.Attributes["later"], "new")
		assertEqual(t, "payload", string(forwarded.Data), string(compressed))
	})
	t.Run("template", func(t *testing.T) {
		assertEqual(t, "body", string(push(t, "", `body: {text: "{{ ce.type }} {{ data.total }}"}`).Body), `{"text":"order.paid 901"}`)
	})
	t.Run("remove_fields", func(t *testing.T) {
		request := push(t, "", `format: unwrapped, remove_fields: [data.email], headers: {X-Type: "{{ ce.type }}"}`)
		assertEqual(t, "body", string(request.Body), formatEvent("e-1", "order.paid", `{"total":901}`))
		assertEqual(t, "X-Type", request.Header.Get("X-Type"), "order.paid")
		assertEqual(t, "Content-Encoding", request.Header.Get("Content-Encoding"), "")
	})
	t.Run("dead letter", func(t *testing.T) {
		dead := newTopic(t)
		startProxy(t, router.Config{}, "dead_letter: %s\nroutes: [{name: r, sql: EXISTS(ce.type) AND sys.SequenceNumber > 1, to: '-'}]", dead).push(204, "/", envelope{ID: "1", Data: compressed})
		assertEqual(t, "payload", string(dead.requireMessages(t, 1)[0].Data), string(compressed))
	})
}
