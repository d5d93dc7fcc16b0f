package rules

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pushsieve/pushsieve/filter"
)

// Options controls compilation. Each string is a flag's value, and overrides the Config if it is not empty.
type Options struct {
	Audit, Retry, DeadLetter string
	DedupWindow, Firestore   string
	// Lenient moves the errors for valid but almost surely mistaken rules to RuleSet.ToleratedErrors.
	Lenient bool
	// Offline is for commands that send nothing. They have no push URL to supply the topic, so
	// a message with no topic skips the schemas that name one instead of being rejected.
	Offline bool
	// Previous, if not nil, is the version that this one replaces. It changes no result, and is not retained.
	Previous *RuleSet
	// CheckMemory, if not nil, is called throughout a load with an estimate of the bytes that it has yet to allocate. An error ends the load.
	CheckMemory func(pendingBytes int) error
	// Deadline is how long a request may last, or 0 if that is not known.
	Deadline time.Duration
}

// compiler builds a RuleSet. Its methods report a problem and continue with a zero value,
// so that one pass finds every problem.
type compiler struct {
	options  Options
	ruleSet  *RuleSet
	problems Problems
	sys      map[string]string
	// namedTargetCount is the length of the prefix of ruleSet.Targets that Config.Targets defines.
	namedTargetCount int
	unnamedTargets   map[string]*Target // by address
	routesByName     map[string]*Route
	targetsByName    map[string]*Target
	suggestionCount  int
	routePositions   []routePositions // by index in ruleSet.Routes
	recentSettings   []*RouteSettings
	memoryErr        error
	// templateExpressions is kept only if hasSchemas is set.
	templateExpressions []templateExpression
	hasSchemas          bool
}

// Compile checks config and builds its RuleSet. The error is a Problems that holds every problem, or that of Options.CheckMemory.
// It does not modify config, and the RuleSet retains neither config nor its sources.
func Compile(config Config, options Options) (*RuleSet, error) {
	c := &compiler{
		options:        options,
		ruleSet:        &RuleSet{Version: config.Version, offline: options.Offline},
		targetsByName:  map[string]*Target{},
		problems:       slices.Clone(config.Problems),
		unnamedTargets: map[string]*Target{},
		hasSchemas:     len(config.Schemas)+len(config.Payloads) > 0,
	}
	// Each step may refer to the results of those before it.
	c.compileSys(config.Sys)
	c.compileSharedParameters(config.Parameters, config.ParameterOverrides)
	c.compileTargets(config.Targets)
	c.compileRoutes(config.Routes, config.RoutesPosition)
	if !c.hasMemory() {
		return nil, c.memoryErr
	}
	c.applyUnnamedFormat(config.UnnamedFormat)
	c.compilePayloads(config.Payloads)
	c.compileSchemas(config.Schemas)
	c.compileTests(config.Tests)
	c.compileAudit(config.Audit)
	c.compileDedup(config.Dedup)
	c.compileDeadLetter(config.DeadLetter)
	c.compileBacklogs(config.Retry, config.Targets)
	if len(c.problems) > 0 {
		return nil, c.problems.Sorted()
	}
	c.analyze(&config)
	ruleSet := c.ruleSet // the rest of c is garbage while the index is built, when memory peaks
	ruleSet.routesByName, ruleSet.targetsByName = newNameIndex(c.routesByName), newNameIndex(c.targetsByName)
	ruleSet.indexRoutes()
	return ruleSet, nil
}

// ShortHash returns the first 12 hexadecimal digits of the SHA-256 of text, for versions and generated names.
func ShortHash(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:6])
}

func (c *compiler) report(position Position, description, remedy string) {
	c.problems = append(c.problems, position.NewProblem(description, remedy))
}

// reportExpressionError reports err, if it is not nil, at its offset in the expression that starts at position.
func (c *compiler) reportExpressionError(position Position, expression string, err error) {
	if syntaxErr, ok := errors.AsType[*filter.Error](err); ok {
		c.problems = append(c.problems, position.newExpressionProblem(expression, syntaxErr))
	} else if err != nil {
		c.report(position, err.Error(), "correct it")
	}
}

// readText is readRawText for text that is used as it is written, so it reports a placeholder or a secret reference.
func (c *compiler) readText(field Field[string], fieldName string) (string, bool) {
	text, ok := c.readRawText(field, fieldName)
	return text, ok && c.checkIsLiteral(field.Position, text, fieldName)
}

// readRawText returns the field's value, and false if it is unset, invalid or blank. It reports a blank value.
func (c *compiler) readRawText(field Field[string], fieldName string) (string, bool) {
	text, ok := field.Get()
	if ok && isBlank(text) {
		c.report(field.Position, fieldName+" is empty", "give it a value, or remove it")
		return "", false
	}
	return text, ok
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

func (c *compiler) parseDuration(field Field[string], fieldName string, defaultValue time.Duration) time.Duration {
	text, ok := c.readText(field, fieldName)
	if !ok {
		return defaultValue
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 {
		c.report(field.Position, fmt.Sprintf("%s must be a duration in units from ms to h, not %q", fieldName, Redact(text)),
			"write it like 500ms, 30s, 10m or 24h, and above zero")
	}
	return duration
}
