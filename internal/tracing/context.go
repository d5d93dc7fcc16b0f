// Package tracing reads and writes W3C trace context, and starts spans by OpenTelemetry's messaging conventions.
package tracing

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/pushsieve/pushsieve/message"
)

// The attributes in which Google's Pub/Sub clients propagate a trace.
const (
	ParentAttribute = "googclient_traceparent"
	StateAttribute  = "googclient_tracestate"
)

// Context is a traceparent and its tracestate. The zero value is no trace.
type Context struct {
	Parent, State string
	// IsFromHeader says that the context is the HTTP request's, and has not been validated.
	IsFromHeader bool
}

// ReadPublisherContext returns the first valid context among m's attributes, or the zero value.
func ReadPublisherContext(m *message.Message) Context {
	for _, keys := range [...][2]string{{ParentAttribute, StateAttribute}, {"ce-traceparent", "ce-tracestate"}, {"traceparent", "tracestate"}} {
		if parent, found := m.Attributes.Exact(keys[0]); found {
			state, _ := m.Attributes.Exact(keys[1])
			if parsed := ParseContext(parent.Value, state.Value); parsed.Parent != "" {
				return parsed
			}
		}
	}
	return Context{}
}

// ParseContext returns the zero value for an invalid parent, and drops an invalid state. Its result is safe in a header.
func ParseContext(parent, state string) Context {
	return formatContext(Context{Parent: parent, State: state}.toSpanContext())
}

// ForStorage returns the context to write in a published message or a parked record. Cloud Run
// gives every request a header, so that one is stored only if it is sampled.
func (c Context) ForStorage() Context {
	if !c.IsFromHeader {
		return c
	}
	if strings.HasSuffix(c.Parent, "-00") { // the usual flags, which spare the parse
		return Context{}
	}
	if spanContext := c.toSpanContext(); spanContext.IsSampled() {
		return formatContext(spanContext)
	}
	return Context{}
}

func (c Context) toSpanContext() trace.SpanContext {
	if c.Parent == "" {
		return trace.SpanContext{}
	}
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), (*carrier)(&c)))
}

// maxStateBytes is what W3C Trace Context requires to be propagated. It fits a Pub/Sub attribute.
const maxStateBytes = 512

func formatContext(spanContext trace.SpanContext) (c Context) {
	if !spanContext.IsValid() {
		return Context{}
	}
	propagation.TraceContext{}.Inject(trace.ContextWithSpanContext(context.Background(), spanContext), (*carrier)(&c))
	if len(c.State) > maxStateBytes {
		c.State = ""
	}
	return c
}

// carrier adapts a Context to OpenTelemetry's propagator.
type carrier Context

func (c *carrier) getField(key string) *string {
	if key == "traceparent" {
		return &c.Parent
	}
	return &c.State
}

func (c *carrier) Get(key string) string { return *c.getField(key) }
func (c *carrier) Set(key, value string) { *c.getField(key) = value }
func (*carrier) Keys() []string          { return []string{"traceparent", "tracestate"} }
