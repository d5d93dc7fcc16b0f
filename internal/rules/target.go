package rules

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/pushsieve/pushsieve/internal/rules/secret"
	"github.com/pushsieve/pushsieve/internal/rules/template"
	"github.com/pushsieve/pushsieve/projection"
)

// Target is a compiled destination, with its secrets unresolved.
type Target struct {
	Index int
	// Name is the only field that may appear in logs, metrics and records.
	Name string
	// Address is the source text of URL, which may be an address of any Kind.
	Address string
	URL     template.Text
	*RequestSettings
	*DeliverySettings

	Format          projection.Format
	Role            Role
	receivesRecords bool // it is the audit or dead-letter destination
}

// DeliverySettings says when a target's requests are sent. All unnamed targets share one, which keeps them small.
type DeliverySettings struct {
	Timeout time.Duration // 0 for the request's deadline
	// MaxConcurrency bounds the sends in flight on one instance. It is 0 for the default of the target's Kind.
	MaxConcurrency int
	// Retry, if not nil, replaces RuleSet.Retry. Queue, if not nil, takes each copy before it is sent.
	Retry, Queue *Target
}

var defaultDeliverySettings = new(DeliverySettings)

// NewTarget returns a target that has the default settings and no address.
func NewTarget(name string) *Target {
	return &Target{Name: name, RequestSettings: defaultRequestSettings, DeliverySettings: defaultDeliverySettings}
}

// IsPlain reports whether the target has no secret, and only the default request settings.
func (t *Target) IsPlain() bool {
	return t.RequestSettings == defaultRequestSettings && !secret.In(t.Address)
}

// Kind is the type of an address.
type Kind uint8

// The kinds of destination.
const (
	URL Kind = iota + 1
	Topic
	File
	Stdout
	Queue // only for a target with RoleQueue
)

// FilePrefix begins the address of a File.
const FilePrefix = "file:"

var topicPattern = regexp.MustCompile(`^projects/[^/\s]+/topics/[A-Za-z][\w.~+%-]*$`)

var (
	errInvalidTopic   = errors.New("a topic is written projects/PROJECT/topics/TOPIC")
	errInvalidAddress = errors.New("a destination is an http(s):// URL, projects/P/topics/T, file:PATH or -")
)

// KindOf checks an address whose secrets are resolved. Its errors do not repeat the address.
func KindOf(address string) (Kind, error) {
	switch {
	case address == "-":
		return Stdout, nil
	case strings.HasPrefix(address, FilePrefix) && address != FilePrefix:
		return File, nil
	case strings.HasPrefix(address, "projects/"):
		if !topicPattern.MatchString(address) {
			return 0, errInvalidTopic
		}
		return Topic, nil
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" || strings.Contains(address, " ") {
		return 0, errInvalidAddress
	}
	return URL, nil
}

// CheckKind rejects settings that this kind of destination would ignore.
func (t *Target) CheckKind(kind Kind) error {
	switch {
	case kind == URL:
	case len(t.Headers) > 0 || len(t.Sign) > 0 || t.Auth.Kind != AuthDefault && t.Auth.Kind != AuthNone || t.Method != "" || t.Success != nil:
		return errors.New("method, headers, sign, auth and success apply to URLs only")
	case t.Body.HasSecrets():
		return errors.New("a secret in body is sent to URLs only, since a topic, a file or a log would keep it")
	}
	return t.checkRecordFormat(kind)
}
