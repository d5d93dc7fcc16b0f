package importer

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strings"

	"github.com/pushsieve/pushsieve/internal/lazyregexp"
)

const serviceBusRemedy = "pass an ARM template (az bicep build makes one), the JSON of az servicebus topic subscription rule list, or the emulator's Config.json"

// entityPath identifies a subscription.
type entityPath struct{ namespace, topic, subscription string }

func (p entityPath) String() string { return p.topic + "/" + p.subscription }

// normalize returns a map key. Service Bus names ignore case.
func (p entityPath) normalize() entityPath {
	return entityPath{strings.ToLower(p.namespace), strings.ToLower(p.topic), strings.ToLower(p.subscription)}
}

type serviceBusSubscription struct {
	path  entityPath
	rules []serviceBusRule
	// isInTemplate says that an ARM template declares it, which does not show whether $Default exists.
	isInTemplate bool
}

type serviceBusRule struct {
	name       string
	properties jsontext.Value
	// scope evaluates the expressions in properties. It is nil outside an ARM template.
	scope *templateScope
	// err, if not nil, is the reason why the rule cannot be imported.
	err error
}

// serviceBusImporter collects subscriptions from every file, and then converts them.
type serviceBusImporter struct {
	*builder
	subscriptions       []*serviceBusSubscription
	subscriptionsByPath map[entityPath]*serviceBusSubscription
	// hasUnreadRules says that a template has rules whose subscription is not known.
	hasUnreadRules bool
	// hasRulesInUnknownNamespace has an entry for each topic and subscription name with rules.
	hasRulesInUnknownNamespace map[entityPath]bool

	topicNames    nameSet
	topicsByPath  map[entityPath]string
	isSysReported map[string]bool
}

// serviceBusExport has the top-level fields of each kind of export.
type serviceBusExport struct {
	ID         string
	UserConfig *emulatorConfig
	Resources  jsontext.Value
	Parameters map[string]parameterValue
}

// ImportServiceBus converts ARM templates with their parameters files, the output of `az … rule list`,
// and the emulator's configuration. The Result's notes are valid even with an error.
func ImportServiceBus(files []File) (Result, error) {
	items, err := readItems(files, serviceBusRemedy)
	if err != nil {
		return Result{}, err
	}
	importer := &serviceBusImporter{
		builder: newBuilder(), subscriptionsByPath: map[entityPath]*serviceBusSubscription{},
		topicNames: nameSet{}, topicsByPath: map[entityPath]string{}, isSysReported: map[string]bool{}, hasRulesInUnknownNamespace: map[entityPath]bool{},
	}
	var templates []exportItem
	var parameterFiles []map[string]parameterValue
	for _, item := range items {
		export, err := decodeJSON[serviceBusExport](item.value)
		switch {
		case err != nil:
		case export.UserConfig != nil:
			importer.readEmulatorConfig(export.UserConfig)
		case export.Resources != nil:
			templates = append(templates, item) // its parameters file may follow it
		case export.Parameters != nil:
			parameterFiles = append(parameterFiles, export.Parameters)
		default:
			err = importer.readListedRule(export.ID, item.value)
		}
		if err != nil {
			return Result{}, fmt.Errorf("%s is not a Service Bus export: %w; %s", item.location, err, serviceBusRemedy)
		}
	}
	arguments, conflictingName := mergeParameterFiles(parameterFiles)
	if conflictingName != "" && len(templates) > 1 {
		return Result{}, fmt.Errorf("two parameters files have different values for %q, and each applies to every template; import one deployment at a time", conflictingName)
	}
	for _, item := range templates {
		if err := importer.readTemplate(item.value, arguments, nil, 0); err != nil {
			return Result{}, fmt.Errorf("%s is not an ARM template: %w", item.location, err)
		}
	}
	for _, subscription := range importer.subscriptions {
		importer.convertSubscription(subscription)
	}
	return importer.buildResult()
}

// mergeParameterFiles lets a later file override an earlier one, as az does. conflictingName is one such parameter, or "".
func mergeParameterFiles(files []map[string]parameterValue) (arguments map[string]argument, conflictingName string) {
	arguments = map[string]argument{}
	for _, values := range files {
		for name, value := range values {
			name = strings.ToLower(name)
			if earlier, exists := arguments[name]; exists && !bytes.Equal(earlier.value, value.Value) {
				conflictingName = max(conflictingName, name) // independent of the map's order
			}
		}
		bindArguments(arguments, values, nil)
	}
	return arguments, conflictingName
}

func (s *serviceBusImporter) getSubscription(path entityPath) *serviceBusSubscription {
	subscription := s.subscriptionsByPath[path.normalize()]
	if subscription == nil {
		subscription = &serviceBusSubscription{path: path}
		s.subscriptionsByPath[path.normalize()], s.subscriptions = subscription, append(s.subscriptions, subscription)
	}
	return subscription
}

func (s *serviceBusImporter) addRule(path entityPath, rule serviceBusRule) {
	subscription := s.getSubscription(path)
	subscription.rules = append(subscription.rules, rule)
	key := entityPath{topic: path.topic, subscription: path.subscription}.normalize()
	s.hasRulesInUnknownNamespace[key] = s.hasRulesInUnknownNamespace[key] || checkIsKnown(path.namespace) != nil
}

// mayHaveRulesElsewhere reports whether another spelling of path's namespace may be the same one, and has rules for it.
func (s *serviceBusImporter) mayHaveRulesElsewhere(path entityPath) bool {
	isUnknown, hasRules := s.hasRulesInUnknownNamespace[entityPath{topic: path.topic, subscription: path.subscription}.normalize()]
	return isUnknown || hasRules && checkIsKnown(path.namespace) != nil
}

var ruleIDPattern = lazyregexp.New(`(?i)/providers/Microsoft\.ServiceBus/namespaces/([^/]+)/topics/(.+)/subscriptions/([^/]+)/rules/([^/]+)$`)

// readListedRule reads a rule as az prints it, with its properties flattened, or as the REST API does.
func (s *serviceBusImporter) readListedRule(id string, value jsontext.Value) error {
	match := ruleIDPattern.Get().FindStringSubmatch(id)
	if match == nil {
		return errors.New("it has no resources, no UserConfig, and no id that ends in /topics/T/subscriptions/S/rules/R")
	}
	nested, err := decodeJSON[struct{ Properties jsontext.Value }](value)
	if nested.Properties != nil {
		value = nested.Properties
	}
	s.addRule(entityPath{match[1], match[2], match[3]}, serviceBusRule{name: match[4], properties: value})
	return err
}

type emulatorConfig struct{ Namespaces []emulatorEntity }

// emulatorEntity is a namespace, a queue, a topic, a subscription or a rule.
type emulatorEntity struct {
	Name                                 string
	Properties                           jsontext.Value
	Queues, Topics, Subscriptions, Rules []emulatorEntity
}

const queueReason = "a queue has no rules; replace it with a topic and a subscription"

func (s *serviceBusImporter) readEmulatorConfig(config *emulatorConfig) {
	for _, namespace := range config.Namespaces {
		for _, queue := range namespace.Queues {
			s.addNote(NotImported, queueReason, queue.Name)
		}
		for _, topic := range namespace.Topics {
			s.reportProperties(topic.Name, topic.Properties)
			for _, subscription := range topic.Subscriptions {
				path := entityPath{namespace.Name, topic.Name, subscription.Name}
				s.getSubscription(path)
				s.reportProperties(path.String(), subscription.Properties)
				for _, rule := range subscription.Rules {
					s.addRule(path, serviceBusRule{name: rule.Name, properties: rule.Properties})
				}
			}
		}
	}
}

// reportProperties reports the settings of a topic or a subscription.
func (s *serviceBusImporter) reportProperties(subject string, properties jsontext.Value) {
	fields, err := decodeJSON[object](properties)
	if err != nil {
		s.addNote(NotCarriedOver, "properties: they are not a JSON object", subject)
	}
	s.reportSettings(subject, fields, serviceBusSettings)
}
