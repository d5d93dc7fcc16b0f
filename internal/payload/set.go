// Package payload decodes payloads to the JSON that rules, schemas and templates read: it decompresses them,
// and transcodes Avro and Protobuf. Nothing is decoded, compiled or fetched until a message needs it.
package payload

import (
	"context"
	"net/url"
	"path"
	"strings"
	"sync"

	"github.com/pushsieve/pushsieve/internal/gcp"
	"github.com/pushsieve/pushsieve/internal/jsonwalk"
	"github.com/pushsieve/pushsieve/message"
)

// Pub/Sub sets these attributes on a topic that has a schema.
const (
	schemaNameAttribute = "googclient_schemaname"
	revisionAttribute   = "googclient_schemarevisionid"
)

// Entry says how the payloads of one topic are read. One of Schema, PubSubSchema and IsOpaque is set.
type Entry struct {
	// Topic is a short name, or "" for every topic that has no entry.
	Topic  string
	Schema *Schema
	// PubSubSchema is projects/P/schemas/S. It also applies to any other message that names it.
	PubSubSchema string
	IsOpaque     bool
}

// Set selects the decoder for each message. The zero Set has no entries. It is safe for concurrent use.
type Set struct {
	entries       map[string]Entry         // by topic
	remoteSchemas map[string]*remoteSchema // by name
}

// NewSet returns the Set of entries, whose topics must differ.
func NewSet(entries []Entry) Set {
	s := Set{entries: map[string]Entry{}, remoteSchemas: map[string]*remoteSchema{}}
	getClient := sync.OnceValue(gcp.PubSub)
	for _, entry := range entries {
		if entry.PubSubSchema != "" {
			s.remoteSchemas[entry.PubSubSchema] = newRemoteSchema(entry.PubSubSchema, getClient)
		}
		if entry.Topic != "" || entry.PubSubSchema == "" {
			s.entries[entry.Topic] = entry
		}
	}
	return s
}

// InheritRevisions copies the fetched revisions of the schemas that both sets name.
func (s *Set) InheritRevisions(previous *Set) {
	for name, remote := range s.remoteSchemas {
		if old := previous.remoteSchemas[name]; old != nil {
			remote.inheritRevisions(old)
		}
	}
}

// FindType returns the type of a topic's decoded payloads, or nil unless its entry has a local schema.
func (s *Set) FindType(topic string) *Type {
	if entry := s.entries[path.Base(topic)]; entry.Schema != nil {
		return entry.Schema.Root
	}
	return nil
}

// Attach makes m.View use the Set. It decodes nothing, and allocates nothing for a plain JSON object.
func (s *Set) Attach(m *message.Message) {
	if content := m.Payload(); len(content) > 0 && content[0] == '{' && !s.mayHaveSchema(m) {
		m.SetDecoder(nil)
	} else {
		m.SetDecoder(s)
	}
}

func (s *Set) mayHaveSchema(m *message.Message) bool {
	if findEventSchema(m) != nil {
		return true
	}
	if len(s.entries)+len(s.remoteSchemas) == 0 {
		return false
	}
	_, hasTopicEntry := s.entries[path.Base(m.Topic)]
	_, hasDefaultEntry := s.entries[""]
	_, namesSchema := m.Attributes.Get(schemaNameAttribute)
	return hasTopicEntry || hasDefaultEntry || namesSchema
}

// Decode implements [message.Decoder].
func (s *Set) Decode(ctx context.Context, m *message.Message) (message.View, error) {
	content := m.Payload()
	entry, err := s.selectEntry(ctx, m)
	switch {
	case err != nil:
		return message.View{}, err
	case entry.IsOpaque && message.IsText(content):
		return message.View{Kind: message.Text, Bytes: content}, nil
	case entry.IsOpaque:
		return message.View{Kind: message.Opaque}, nil
	}
	codec := detectCodec(content)
	if codec == nil {
		return decodeUncompressed(ctx, m, entry.Schema, content)
	}
	decompressed, isCorrupt, err := codec.decode(ctx, content)
	if err == nil {
		return s.decodeDecompressed(ctx, m, entry.Schema, decompressed)
	}
	// Text, Avro and Protobuf can start with the same bytes by chance.
	if isCorrupt {
		if view, plainErr := decodeUncompressed(ctx, m, entry.Schema, content); plainErr == nil || message.IsTransient(plainErr) {
			return view, plainErr
		}
	}
	return message.View{IsEventKnown: isCorrupt}, err // like invalid JSON, corrupt bytes are not an event
}

// selectEntry returns how to read m, with any remote schema resolved.
func (s *Set) selectEntry(ctx context.Context, m *message.Message) (entry Entry, err error) {
	entry, hasEntry := s.entries[path.Base(m.Topic)]
	if hasEntry && entry.PubSubSchema == "" {
		return entry, nil
	}
	schemaName, namesSchema := m.Attributes.Get(schemaNameAttribute)
	if namesSchema && !m.IsDecoded {
		remote := s.remoteSchemas[schemaName]
		if remote == nil && hasEntry && path.Base(schemaName) == path.Base(entry.PubSubSchema) {
			remote = s.remoteSchemas[entry.PubSubSchema] // the project may be given by its id or its number
		}
		_, hasDefaultEntry := s.entries[""]
		switch revisionID, _ := m.Attributes.Get(revisionAttribute); {
		case remote != nil:
			entry.Schema, err = remote.getRevision(ctx, revisionID)
			return entry, err
		case hasEntry:
			return entry, &message.DecodeError{
				Cause:  "names a schema other than " + entry.PubSubSchema + ", or one that was deleted",
				Remedy: "correct pubsub_schema:, or give the schema as a file, with avro: or protobuf:",
			}
		case m.Topic == "" && !hasDefaultEntry && s.hasLocalSchema():
			return entry, &message.DecodeError{
				Cause:  "has a schema, and its topic is not known, so no entry of payloads: applies",
				Remedy: "push to /topics/NAME, or pass --topic",
			}
		}
	}
	if getSchema := findEventSchema(m); getSchema != nil {
		return Entry{Schema: getSchema()}, nil
	}
	if hasEntry && !m.IsDecoded { // read without its revision, a union or a zero value would silently fail to match
		return entry, &message.DecodeError{
			Cause:  "has no attribute " + schemaNameAttribute + ", so its revision of " + entry.PubSubSchema + " is not known",
			Remedy: "turn on write metadata for unwrapped push, or give the schema as a file, with avro: or protobuf:",
		}
	}
	if hasEntry {
		return entry, nil
	}
	return s.entries[""], nil
}

func (s *Set) hasLocalSchema() bool {
	for _, entry := range s.entries {
		if entry.Schema != nil {
			return true
		}
	}
	return false
}

func decodeUncompressed(ctx context.Context, m *message.Message, schema *Schema, content []byte) (message.View, error) {
	if schema == nil {
		return m.Classify(content)
	}
	encoding := detectEncoding(m, content)
	if encoding == jsonEncoding && schema.quotesInt64 { // an event in JSON is in its standard form already
		view, err := m.Classify(content)
		view.Names = schema.Root.names
		return view, err
	}
	return schema.decode(ctx, content, encoding)
}

// detectEncoding follows the labels. Without one, only a valid JSON object is JSON.
func detectEncoding(m *message.Message, content []byte) encoding {
	label, _ := m.Attributes.Get(message.SchemaEncodingAttribute)
	switch {
	case m.IsDecoded:
		return testEncoding
	case label == "BINARY":
		return binaryEncoding
	case label == "JSON", message.IsJSONMediaType(m.MediaType()):
		return jsonEncoding
	}
	var cursor jsonwalk.Cursor
	if cursor.Reset(content); cursor.Kind() == jsonwalk.Object && cursor.End() == nil {
		return jsonEncoding
	}
	return binaryEncoding
}

// IsSchemaName reports whether name has the form projects/P/schemas/S.
func IsSchemaName(name string) bool {
	parts := strings.Split(name, "/")
	return len(parts) == 4 && parts[0] == "projects" && parts[2] == "schemas" && !strings.ContainsAny(name, "@ ") &&
		strings.Trim(parts[1], ".") != "" && strings.Trim(parts[3], ".") != ""
}

func escapeSchemaName(name string) string { return (&url.URL{Path: name}).EscapedPath() }
