package importer

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pushsieve/pushsieve/internal/gcp"
	"github.com/pushsieve/pushsieve/internal/lazyregexp"
)

const pubSubRemedy = "export with: gcloud pubsub subscriptions list --format=json"

// maxEndpointBytes bounds the work for one subscription. It is far above the length that servers accept.
const maxEndpointBytes = 16 << 10

type pubSubSubscription struct {
	Name, Topic, Filter string
	Detached            bool
	PushConfig          pushConfig
	MessageTransforms   []messageTransform

	BigQueryConfig, CloudStorageConfig, BigtableConfig object
}

type messageTransform struct{ Disabled bool }

type pushConfig struct {
	PushEndpoint string
	OIDCToken    *struct{ ServiceAccountEmail, Audience string }
	NoWrapper    *struct{ WriteMetadata bool }
}

type pubSubImporter struct {
	*builder
	// topicsByShortName has the full name of each imported topic.
	topicsByShortName map[string]string
	isSeen            map[string]bool
}

// ImportPubSub converts the output of `gcloud pubsub subscriptions list --format=json`.
// The Result's notes are valid even with an error.
func ImportPubSub(files []File) (Result, error) {
	items, err := readItems(files, pubSubRemedy)
	if err != nil {
		return Result{}, err
	}
	importer := pubSubImporter{newBuilder(), map[string]string{}, map[string]bool{}}
	for _, item := range items {
		subscription, err := decodeJSON[pubSubSubscription](item.value)
		if err == nil && (subscription.Name == "" || subscription.Topic == "") {
			err = errors.New("it has no name or no topic")
		}
		if err != nil {
			return Result{}, fmt.Errorf("%s is not a Pub/Sub subscription: %w; %s", item.location, err, pubSubRemedy)
		}
		if err := importer.importSubscription(&subscription, item.value); err != nil {
			importer.addNote(NotImported, err.Error(), subscription.Name)
		}
	}
	return importer.buildResult()
}

// checkIsImportable returns the reason why a route cannot replace the subscription, or nil.
func (p *pubSubImporter) checkIsImportable(s *pubSubSubscription) error {
	switch importedTopic := p.topicsByShortName[getLastSegment(s.Topic)]; {
	case p.isSeen[s.Name]:
		return errRepeatedEntry
	case s.Topic == "_deleted-topic_":
		return errors.New("its topic was deleted")
	case s.Detached:
		return errors.New("it is detached from its topic")
	case len(s.BigQueryConfig)+len(s.CloudStorageConfig)+len(s.BigtableConfig) > 0:
		return errors.New("it exports to BigQuery, Cloud Storage or Bigtable, which a target cannot do; keep the subscription")
	case s.PushConfig.PushEndpoint == "":
		return errors.New("it is a pull subscription, so it has no endpoint; keep it, or write a route to a topic that its consumer pulls from")
	case strings.HasPrefix(getLastSegment(s.Name), "eventarc-"):
		return errors.New("an Eventarc trigger manages it; point the trigger at pushsieve, and write a route with format: cloudevents")
	case slices.Contains(s.MessageTransforms, messageTransform{Disabled: false}):
		return errors.New("its messageTransforms may change or drop messages; rewrite them as a rule, an action or a body")
	case len(s.PushConfig.PushEndpoint) > maxEndpointBytes:
		return fmt.Errorf("its pushEndpoint is over the limit of %d KiB", maxEndpointBytes>>10)
	case importedTopic != "" && importedTopic != s.Topic:
		return fmt.Errorf("routes compare only a topic's short name, which its topic shares with %s; import it for a second service", importedTopic)
	}
	return nil
}

// templateSyntaxPattern matches the start of a secret reference or a placeholder, which a rule may not hold.
var templateSyntaxPattern = lazyregexp.New(`([${])\{`)

func (p *pubSubImporter) importSubscription(s *pubSubSubscription, source jsontext.Value) error {
	err := p.checkIsImportable(s)
	if p.isSeen[s.Name] = true; err != nil {
		return err
	}
	name, description := p.targetNames.allocateName(getLastSegment(s.Name)), ""
	if name != getLastSegment(s.Name) {
		description = "Imported from " + s.Name
	}
	secrets := &redactor{names: p.variableNames, targetName: name}
	target, err := convertPushConfig(&s.PushConfig, secrets)
	if err != nil {
		return err
	}
	route := newRoute(name, description, s.Topic)
	if s.Filter == "" {
		appendEntry(route, "sql", newText("1=1"))
	} else { // a brace is valid only in a string, where it can be escaped
		appendEntry(route, "filter", newText(templateSyntaxPattern.Get().ReplaceAllString(s.Filter, `${1}\u007B`)))
	}
	appendEntry(route, "to", newText(name))
	targetEntry := []*yaml.Node{newText(name), target}
	if err := p.addRoute(s.Name, route, nil, targetEntry); err != nil {
		return err
	}
	p.targets, p.topicsByShortName[getLastSegment(s.Topic)] = append(p.targets, targetEntry...), s.Topic
	for _, v := range secrets.variables {
		p.addNote(ToDo, "set these variables to the parts of the export's endpoints that may be secret, as they are written there",
			fmt.Sprintf("%s: in %s, %s", v.name, s.Name, v.description))
	}
	p.reportDifferences(s, source)
	return nil
}

func convertPushConfig(config *pushConfig, secrets *redactor) (*yaml.Node, error) {
	endpoint, err := url.Parse(config.PushEndpoint)
	if err != nil || endpoint.Scheme != "https" && endpoint.Scheme != "http" || !urlPattern.Get().MatchString(config.PushEndpoint) {
		return nil, errors.New("its pushEndpoint is not an http(s):// URL")
	}
	address, format := secrets.redactEndpoint(config.PushEndpoint), "pubsub"
	if config.NoWrapper != nil {
		format = "unwrapped"
	}
	target := newMapping(newText("url"), newText(address), newText("format"), newText(format))
	defaultAudience, getsTokenByDefault := gcp.DefaultAudience(endpoint)
	if config.OIDCToken == nil {
		if getsTokenByDefault {
			appendEntry(target, "auth", newText("none"))
		}
		return target, nil
	}
	audience := cmp.Or(config.OIDCToken.Audience, config.PushEndpoint) // Pub/Sub's default
	switch audience {
	case defaultAudience:
		appendEntry(target, "auth", newText("oidc"))
		return target, nil
	case config.PushEndpoint:
		audience = address
	default:
		audience = secrets.redactAudience(audience)
	}
	appendEntry(target, "auth", newMapping(newText("oidc"), newMapping(newText("audience"), newText(audience))))
	return target, nil
}

var projectedKeyPattern = lazyregexp.New(`(?i)attributes\s*[.:]\s*"?(ce-|relay\.topic"|pushsieve-hops)`)

func (p *pubSubImporter) reportDifferences(s *pubSubSubscription, source jsontext.Value) {
	fields, _ := decodeJSON[object](source) // source was decoded as a subscription before
	push, _ := decodeJSON[struct{ PushConfig object }](source)
	p.reportSettings(s.Name, fields, pubSubSettings)
	p.reportSettings(s.Name, push.PushConfig, pushConfigSettings)
	if token := s.PushConfig.OIDCToken; token != nil {
		p.addNote(ToDo, fmt.Sprintf("ID tokens will name pushsieve's service account, not %s; make the endpoint accept it", token.ServiceAccountEmail), s.Name)
	}
	if unwrapped := s.PushConfig.NoWrapper; unwrapped != nil && !unwrapped.WriteMetadata {
		p.addNote(Warning, "writeMetadata was off, but format: unwrapped always sends attributes and metadata as headers", s.Name)
	}
	if strings.Contains(s.PushConfig.PushEndpoint, "/_ah/push-handlers/") {
		p.addNote(Warning, "an App Engine push handler with login: admin accepts Pub/Sub but not pushsieve", s.Name)
	}
	if projectedKeyPattern.Get().MatchString(s.Filter) {
		p.addNote(Warning, "the filter tests an attribute that pushsieve may set: relay.topic, pushsieve-hops, or ce-* from a CloudEvent in the payload", s.Name)
	}
}
