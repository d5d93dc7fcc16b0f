package suite

import (
	"github.com/pushsieve/pushsieve/bench/internal/load"
	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

// section is a list of features, each after the row that it is compared with. The wide, commands and api suites
// all take their rows from these lists, so a feature is written once.
type section struct {
	title string
	rows  []row
}

func listFeatures() []section {
	return []section{
		{"one message in ten matches, on an attribute", listAttributeFeatures()},
		{"one message in ten matches, on the payload", listPayloadFeatures()},
		{"every message matches", listDeliveryFeatures()},
	}
}

var (
	firestoreLimit = sizeLimit{1 << 20, "over Firestore's 1 MiB"}
	tasksLimit     = sizeLimit{1_040_000, "over Cloud Tasks' 1 MiB"}
	pubSubLimit    = sizeLimit{10*workload.MB - workload.KB, "over Pub/Sub's 10 MB"}
)

const (
	orderSchema = `schemas:
  - schema:
      type: object
      required: [order]
      properties:
        order:
          type: object
          required: [id, tenant, total, items]
          properties:
            id: {type: string}
            total: {type: number, minimum: 0}
            items:
              type: array
              items: {type: object, required: [sku, quantity], properties: {sku: {type: string}, quantity: {type: integer, minimum: 1}}}`
	chatTemplate = `body: {id: "{{ sys.MessageId }}", text: "Order {{ data.order.id }} is worth {{ data.order.total }}"}`
	groupKey     = "group: tiers"
	sampleAction = "SET priority = 'high'; REMOVE tier"
	signingKey   = "sign: whsec_YmVuY2htYXJrLW9ubHktc2lnbmluZy1rZXktMzJieXQ="
)

var apiCall = features{
	urlSuffix: "/orders/{{ data.order.id }}", requiredText: "Bearer " + load.AccessToken, dropsPayload: true,
	target: "method: PUT\n    " + `headers: {X-Tenant: "{{ tenant }}"}` + "\n    " + chatTemplate +
		"\n    auth: {oauth2: {token_url: '" + servicesPlaceholder + "/token', client_id: bench, client_secret: bench}}",
}

func newRow(proxy program, name string, j job, base string) row {
	return row{entry: entry{proxy, j.named(name)}, base: base}
}

// newFeatureRow returns the base's job with other features.
func (r row) newFeatureRow(name string, f features) row {
	r.job.features = f
	return newRow(pushsieve, name, r.job, r.job.name)
}

// newShapeRow returns the base's job in another inbound shape.
func (r row) newShapeRow(name string, shape workload.Shape, rule workload.Rule) row {
	return newRow(pushsieve, name, job{shape: shape, rules: []workload.Rule{rule}}, r.job.name)
}

// newEncodingRow returns the base's job with payloads in another encoding.
func (r row) newEncodingRow(name string, encoding workload.Encoding) row {
	return newRow(pushsieve, name, r.job.encoded(encoding), r.job.name)
}

// newRulesRow returns a job that needs only the filter package.
func (r row) newRulesRow(name string, spec workload.Spec, f features, rules ...workload.Rule) row {
	return row{entry: entry{pushsieve, job{name: name, spec: spec, rules: rules, features: f}}, base: r.job.name, isInFilter: true}
}

func (r row) withLimit(limit sizeLimit) row {
	r.limit = limit
	return r
}

func listAttributeFeatures() []row {
	attribute, extension := workload.AttributeRule, workload.ExtensionRule
	floorRow := newRow(floor, "Floor", attributeJob, "")
	base := floorRow.newRulesRow("Attribute rule", workload.Spec{}, features{}, attribute)
	http1 := attributeJob
	http1.http1 = true
	audit := base.newFeatureRow("Audit to a topic, without data over 10 MB", features{audit: true})
	audit.goal = 1.3
	fallback := base.newFeatureRow("Fallback route", features{lastRoute: "fallback: true"})
	fallback.job.rules = []workload.Rule{workload.NoMatchRule, attribute}

	return []row{
		floorRow,
		base,
		base.newFeatureRow("Token check", features{checksToken: true}),
		base.newFeatureRow("JSON Schema", features{file: orderSchema}),
		audit,
		base.newFeatureRow("OTLP export", features{exportPath: metricsPath}),
		base.newFeatureRow("Tracing of every message", features{exportPath: tracesPath}),
		fallback,
		base.newRulesRow("1,000 routes in a group", workload.Spec{}, features{route: groupKey}, workload.TenantRules(1000)...),
		base.newRulesRow("List parameter", workload.Spec{}, features{file: "parameters: {regions: [eu, uk, ch]}"}, workload.ListRule),
		newRow(pull, "Pull", attributeJob, base.job.name),
		newRow(floor, "Floor, HTTP/1", http1, floorRow.job.name),
		newRow(pushsieve, "HTTP/1", http1, "Floor, HTTP/1"),
		newRow(function, "Function entry point", attributeJob, "HTTP/1"),
		base.newRulesRow("Topic route", workload.Spec{Topic: "orders"}, features{route: "topic: orders"}, attribute),
		base.newEncodingRow("Attribute rule on Avro", workload.Avro),
		base.newShapeRow("In: unwrapped push", workload.Unwrapped, attribute),
		base.newShapeRow("In: binary event", workload.Binary, extension),
		base.newShapeRow("In: structured event", workload.Structured, extension),
		base.newShapeRow("In: batch, per event", workload.Batch, extension),
		base.newShapeRow("In: Eventarc", workload.Eventarc, attribute),
		base.newShapeRow("In: binary event in Pub/Sub", workload.BinaryInPubSub, extension),
		base.newShapeRow("In: structured event in Pub/Sub", workload.StructuredInPubSub, extension),
	}
}

func listPayloadFeatures() []row {
	base := row{}.newRulesRow("Payload rule", workload.Spec{}, features{}, workload.PayloadRule)
	newSQLRow := func(name string, encoding workload.Encoding, rules ...workload.Rule) row {
		return base.newRulesRow(name, workload.Spec{Encoding: encoding}, features{}, rules...)
	}
	firestore := base.newShapeRow("Firestore event", workload.Binary, workload.FirestoreRule).withLimit(firestoreLimit)
	firestore.job = firestore.job.encoded(workload.Firestore)
	opaque := base.newFeatureRow("Opaque payload", features{file: "payloads: [{opaque: true}]"})
	opaque.job.rules = []workload.Rule{workload.OpaqueRule}

	return []row{
		base,
		newSQLRow("SQL: ANY on every item", workload.JSON, workload.EveryItemRule),
		newSQLRow("SQL: CASE, IS TRUE, coalesce and floor", workload.JSON, workload.CaseRule),
		newSQLRow("SQL: now, timestamp and duration", workload.JSON, workload.TimeRule),
		newSQLRow("SQL: hash of the payload", workload.JSON, workload.HashRule),
		newSQLRow("SQL: text functions on the payload", workload.JSON, workload.TextFunctionsRule),
		opaque,
		newRow(pull, "Pull, payload rule", payloadJob, base.job.name),
		newSQLRow("SQL: payload() on text", workload.Text, workload.TextRule),
		newSQLRow("SQL: 1,000 substring rules on text", workload.Text, workload.FormatTenantRules(1000, "payload() LIKE '%%%s%%'")...),
		newSQLRow("SQL: 1,000 regexp rules on text", workload.Text, workload.FormatTenantRules(1000, `regexp(payload(), '"tenant":\s*"%s"')`)...),
		newSQLRow("SQL: json_value", workload.JSONString, workload.JSONValueRule),
		base.newEncodingRow("gzip", workload.Gzip),
		base.newEncodingRow("zstd", workload.Zstd),
		base.newEncodingRow("zlib", workload.Zlib),
		base.newEncodingRow("Avro", workload.Avro),
		base.newEncodingRow("Avro, by Pub/Sub's schema service", workload.PubSubAvro),
		base.newEncodingRow("Protobuf", workload.Protobuf),
		firestore,
		base.newShapeRow("In: bare data, payload rule", workload.Bare, workload.PayloadRule),
		base.newShapeRow("In: structured event, payload rule", workload.Structured, workload.PayloadRule),
	}
}

func listDeliveryFeatures() []row {
	floorRow := newRow(floor, "Floor, everything forwarded", allMatchJob, "")
	base := newRow(pushsieve, "Out: same", allMatchJob, floorRow.job.name)
	newFormatRow := func(format, requiredText string) row {
		return base.newFeatureRow("Out: "+format, features{target: "format: " + format, requiredText: requiredText})
	}
	tls := base.newFeatureRow("TLS and HTTP/2", features{})
	tls.job.tls = true

	return []row{
		floorRow,
		base,
		newRow(pull, "Pull, everything forwarded", allMatchJob, base.job.name),
		newFormatRow("pubsub", `"message":`),
		newFormatRow("unwrapped", "X-Goog-Pubsub-Message-Id: "),
		newFormatRow("cloudevents", "Ce-Specversion: 1.0"),
		newFormatRow("cloudevents-structured", "application/cloudevents+json"),
		base.newFeatureRow("Dedup in memory", features{file: "dedup: {window: 24h}"}),
		base.newFeatureRow("Route dedup", features{route: "dedup: {key: [sys.MessageId], window: 10m}"}),
		base.newFeatureRow("Action", features{route: "action: " + sampleAction, requiredText: `"priority":"high"`}),
		base.newFeatureRow("Template", features{target: chatTemplate, requiredText: " is worth 9", dropsPayload: true}),
		base.newFeatureRow("Template with the whole payload", features{
			target: `body: {id: "{{ sys.MessageId }}", event: "{{= data }}"}`, requiredText: `"event":{"order":`, dropsPayload: true,
		}),
		base.newFeatureRow("Templated request with OAuth2", apiCall),
		base.newFeatureRow("Removed fields", features{target: `remove_fields: ["data.order.items[*].price"]`, dropsPayload: true}),
		base.newFeatureRow("Signing", features{target: signingKey, requiredText: "Webhook-Signature: v1,"}),
		base.newFeatureRow("Success rule", features{target: "success: data.ok = TRUE", responseBody: `{"ok":true,"channel":"C024BE91L"}`}),
		base.newFeatureRow("At most four sends at once", features{target: "max_concurrency: 4"}),
		base.newFeatureRow("Fan-out to ten targets", features{targets: 10}),
		tls,
		tls.newFeatureRow("Access token", features{destination: toGoogleAPI, target: "auth: access_token", requiredText: "Bearer " + load.AccessToken}),
		// A published copy gets a new id, so the action keeps the original's for the check.
		base.newFeatureRow("Topic as a target", features{destination: toTopic, route: "action: SET original_id = sys.MessageId"}).withLimit(pubSubLimit),
		base.newFeatureRow("Failed send, parked on the target's retry topic", features{destination: toRetryTopic, target: "retry: " + load.Topic}).withLimit(pubSubLimit),
		base.newFeatureRow("Queue", features{
			destination: toQueue, file: "dead_letter: " + servicesPlaceholder + "/dead", target: "queue: projects/bench/locations/europe-west1/queues/orders",
		}).withLimit(tasksLimit),
	}
}
