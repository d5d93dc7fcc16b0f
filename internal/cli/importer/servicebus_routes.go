package importer

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pushsieve/pushsieve/internal/lazyregexp"
	"github.com/pushsieve/pushsieve/internal/rules"
)

// defaultRule is what a subscription has when it is created without rules.
var defaultRule = serviceBusRule{name: "$Default", properties: jsontext.Value(`{"sqlFilter": {"sqlExpression": "1=1"}}`)}

// sysProperty is a system property that publishers must now supply in another way.
type sysProperty struct {
	name, source string
	// mappedAttribute is set if the property has no source unless the sys section names one.
	mappedAttribute string
}

var sysProperties = []sysProperty{
	{name: "MessageId", source: "the id that Pub/Sub assigns"},
	{name: "Label", source: "the attribute ce-subject"},
	{name: "CorrelationId", source: "the attribute ce-correlationid"},
	{name: "ContentType", source: "the attribute content-type"},
	{name: "SessionId", source: "the ordering key"},
	{name: "PartitionKey", source: "the ordering key"},
	{name: "SequenceNumber", source: "the attribute sequence"},
	{name: "EnqueuedSequenceNumber", source: "the attribute sequence"},
	{name: "ExpiresAtUtc", source: "the attribute ce-expirytime"},
	{name: "To", mappedAttribute: "sys-to"},
	{name: "ReplyTo", mappedAttribute: "sys-reply-to"},
	{name: "ReplyToSessionId", mappedAttribute: "sys-reply-to-session-id"},
}

func (s *serviceBusImporter) convertSubscription(subscription *serviceBusSubscription) {
	path, sourceRules := subscription.path, subscription.rules
	switch hasDefault := slices.ContainsFunc(sourceRules, isDefaultRule); {
	case len(sourceRules) == 0 && subscription.isInTemplate && s.hasUnreadRules:
		s.addNote(NotImported, "it would match every message, unless its rules are among those that could not be read", path.String())
		return
	case len(sourceRules) == 0 && s.mayHaveRulesElsewhere(path):
		s.addNote(NotImported, "it would match every message, unless the rules under a namespace name that was not evaluated are its own", path.String())
		return
	case len(sourceRules) == 0:
		sourceRules = []serviceBusRule{defaultRule}
	case subscription.isInTemplate && !hasDefault:
		s.addNote(Warning, "only the template's rules were imported; if az … rule list also shows $Default, add a route with sql: 1=1", path.String())
	}
	targetName := path.subscription
	if s.targetNames[targetName] > 0 {
		targetName = path.topic + "." + targetName
	}
	targetName = s.targetNames.allocateName(targetName)
	variableName := s.variableNames.allocateVariable(targetName, "url")
	target := []*yaml.Node{newText(targetName), newText(formatReference(variableName))}
	initialRouteCount, isSeen := len(s.routes), map[string]bool{}
	for _, rule := range sourceRules {
		routeName := targetName
		if len(sourceRules) > 1 {
			routeName += "." + strings.TrimPrefix(rule.name, "$")
		}
		if isSeen[strings.ToLower(rule.name)] {
			rule.err = errRepeatedEntry
		}
		isSeen[strings.ToLower(rule.name)] = true
		if err := s.convertRule(path, rule, routeName, target); err != nil {
			s.addNote(NotImported, err.Error(), path.String()+"/"+rule.name)
		}
	}
	if len(s.routes) > initialRouteCount {
		s.targets = append(s.targets, target...)
		s.addNote(ToDo, "a Service Bus subscription has no endpoint; set these variables to a URL or projects/P/topics/T, or write that in the file",
			variableName+": for "+path.String())
	}
}

func isDefaultRule(rule serviceBusRule) bool { return strings.EqualFold(rule.name, defaultRule.name) }

// getTopicName returns the topic's name in the rules, which is distinct for each namespace.
func (s *serviceBusImporter) getTopicName(path entityPath) string {
	key := entityPath{namespace: path.namespace, topic: path.topic}.normalize()
	if s.topicsByPath[key] == "" {
		if s.topicsByPath[key] = s.topicNames.allocateTopicName(path.topic); s.topicsByPath[key] != path.topic {
			s.addNote(ToDo, "a topic's name is invalid in Pub/Sub, or another namespace has it too; create the topic with the new name",
				fmt.Sprintf("%s: for %s", s.topicsByPath[key], path))
		}
	}
	return s.topicsByPath[key]
}

type sqlText struct{ SQLExpression string }

type ruleProperties struct {
	FilterType        string
	SQLFilter, Action sqlText
	CorrelationFilter object
}

func (s *serviceBusImporter) convertRule(path entityPath, rule serviceBusRule, routeName string, target []*yaml.Node) error {
	properties, err := decodeJSON[ruleProperties](rule.properties)
	if err = cmp.Or(rule.err, err); err != nil {
		return err
	}
	language, condition, conditionSQL, err := convertFilter(&properties, rule.scope)
	action, actionErr := rule.scope.resolveText(properties.Action.SQLExpression)
	if err = cmp.Or(err, actionErr); err != nil {
		return err
	}
	route := newRoute(s.routeNames.allocateName(routeName), "", s.getTopicName(path))
	appendEntry(route, language, condition)
	if action = strings.TrimSpace(action); action != "" {
		// RuleName would otherwise be the route's name.
		appendEntry(route, "action", newText(escapeSQL("SET RuleName = "+quoteSQL(rule.name)+"; "+action)))
	}
	appendEntry(route, "to", newText(target[0].Value))
	usedProperties := findSysProperties(conditionSQL + " " + action)
	if err := s.addRoute(path.String()+"/"+rule.name, route, listSysEntries(usedProperties...), target); err != nil {
		return err
	}
	for _, property := range usedProperties {
		if !s.isSysReported[property.name] {
			s.isSysReported[property.name], s.sys = true, append(s.sys, listSysEntries(property)...)
			s.addNote(ToDo, "make publishers supply these system properties, or name other attributes under sys:",
				fmt.Sprintf("sys.%s: %s", property.name, cmp.Or(property.source, "the attribute "+property.mappedAttribute)))
		}
	}
	return nil
}

// convertFilter returns a route's rule key and value, and the same condition as SQL.
func convertFilter(properties *ruleProperties, scope *templateScope) (language string, condition *yaml.Node, sql string, err error) {
	filterType, err := scope.resolveText(properties.FilterType)
	if err != nil {
		return "", nil, "", err
	}
	switch kind := strings.TrimSuffix(strings.ToLower(filterType), "filter"); {
	case kind == "correlation" || kind == "" && properties.SQLFilter.SQLExpression == "":
		condition, sql, err = convertCorrelation(properties.CorrelationFilter, scope)
		if err != nil || !templateSyntaxPattern.Get().MatchString(sql) { // a correlation value has no escape for ${ or {{
			return "correlation", condition, sql, err
		}
	case kind == "sql" || kind == "":
		if sql, err = scope.resolveText(properties.SQLFilter.SQLExpression); err == nil && strings.TrimSpace(sql) == "" {
			err = errors.New("it has no sqlFilter.sqlExpression")
		}
	default:
		err = fmt.Errorf("its filterType %q is neither SqlFilter nor CorrelationFilter", filterType)
	}
	return "sql", newText(escapeSQL(strings.TrimSpace(sql))), sql, err
}

func convertCorrelation(fields object, scope *templateScope) (mapping *yaml.Node, sql string, err error) {
	mapping = newMapping()
	var comparisons []string
	addComparison := func(key, sqlOperand string, value jsontext.Value) error {
		node, sqlValue, err := convertConstant(value, scope)
		appendEntry(mapping, key, node)
		comparisons = append(comparisons, sqlOperand+" = "+sqlValue)
		return err
	}
	for _, field := range fields.listKeys() {
		switch value, lowerField := fields[field], strings.ToLower(field); {
		case value.Kind() == 'n' || lowerField == "requirespreprocessing": // unset, or no condition
		case string(value) == `""`:
			return nil, "", fmt.Errorf("its correlationFilter.%s is empty, which may mean unset; remove that field from the export", field)
		case rules.AzureFields[lowerField] != "":
			key := "sys." + rules.AzureFields[lowerField]
			err = cmp.Or(err, addComparison(key, key, value))
		case lowerField == "properties" || lowerField == "applicationproperties":
			properties, decodeErr := decodeJSON[object](value)
			if decodeErr != nil {
				return nil, "", errors.New("its correlationFilter.properties is not a JSON object")
			}
			for _, source := range properties.listKeys() {
				name, nameErr := scope.resolveText(source)
				err = cmp.Or(err, nameErr, addComparison(formatCorrelationKey(name), "property("+quoteSQL(name)+")", properties[source]))
			}
		default:
			return nil, "", fmt.Errorf("its correlationFilter has the unknown field %q", field)
		}
	}
	if len(comparisons) == 0 {
		err = errors.New("it has no SQL filter, and no condition in a correlationFilter")
	}
	mapping.Style = yaml.FlowStyle
	return mapping, strings.Join(comparisons, " AND "), err
}

// formatCorrelationKey adds the user scope to a property's name that could be read as a system property or a scope.
func formatCorrelationKey(name string) string {
	if strings.Contains(name, ".") || rules.AzureFields[strings.ToLower(name)] != "" {
		return "user." + name
	}
	return name
}

// convertConstant returns a correlation value as YAML and as SQL.
func convertConstant(value jsontext.Value, scope *templateScope) (*yaml.Node, string, error) {
	switch value.Kind() {
	case '0', 't', 'f':
		return &yaml.Node{Kind: yaml.ScalarNode, Value: string(value)}, string(value), nil
	case '"':
		source, _ := decodeJSON[string](value)
		text, err := scope.resolveText(source)
		return newText(text), quoteSQL(text), err
	}
	return nil, "", errors.New("a value in its correlationFilter is not a string, a number or a boolean")
}

func quoteSQL(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// sqlTokenPattern matches a system property, whose name it captures, a string, or a delimited name.
var sqlTokenPattern = lazyregexp.New(`(?i)\bsys\s*\.\s*(\w+|\[\w+\]|"\w+")|'[^']*'?|\[(?:[^\]]|\]\])*\]?|"[^"]*"?`)

// escapeSQL splits each string at ${ and {{ into a concatenation, which has the same value and is no reference or placeholder.
func escapeSQL(sql string) string {
	return sqlTokenPattern.Get().ReplaceAllStringFunc(sql, func(token string) string {
		if token[0] != '\'' {
			return token
		}
		for range 2 { // matches in {{{ overlap
			token = templateSyntaxPattern.Get().ReplaceAllString(token, `${1}' + '{`)
		}
		return token
	})
}

func findSysProperties(sql string) []sysProperty {
	isUsed := map[string]bool{}
	for _, match := range sqlTokenPattern.Get().FindAllStringSubmatch(sql, -1) {
		isUsed[strings.ToLower(strings.Trim(match[1], `[]"`))] = true
	}
	return slices.DeleteFunc(slices.Clone(sysProperties), func(p sysProperty) bool { return !isUsed[strings.ToLower(p.name)] })
}

func listSysEntries(properties ...sysProperty) (keysAndValues []*yaml.Node) {
	for _, property := range properties {
		if property.mappedAttribute != "" {
			keysAndValues = append(keysAndValues, newText(property.name), newText(property.mappedAttribute))
		}
	}
	return keysAndValues
}
