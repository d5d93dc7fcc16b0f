package importer

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"

	"github.com/pushsieve/pushsieve/internal/lazyregexp"
)

// maxNameBytes allows for a numeric suffix within the 100 bytes of a target's name.
const maxNameBytes = 90

var (
	nonNamePattern     = lazyregexp.New(`[^\w.-]+`)
	nonVariablePattern = lazyregexp.New(`[^A-Z0-9]+`)
	// reservedVariablePattern matches what a shell, Cloud Run or pushsieve itself would reject or interpret.
	reservedVariablePattern = lazyregexp.New(`^(\d|(PUSHSIEVE|K|GOOGLE|X_GOOGLE|CLOUD_RUN|OTEL|PUBSUB|FUNCTION)_)`)
)

// nameSet maps each name in use to the last suffix that was tried for it, so that n collisions cost O(n).
type nameSet map[string]int

func (s nameSet) allocate(base, separator string) string {
	name := base
	for s[name] > 0 {
		s[base]++
		name = base + separator + strconv.Itoa(s[base])
	}
	s[name] = 1
	return name
}

func sanitizeName(text string) string {
	name := strings.Trim(nonNamePattern.Get().ReplaceAllString(text, "-"), ".-")
	return cmp.Or(name[:min(len(name), maxNameBytes)], "unnamed")
}

// allocateName returns an unused name like text that is valid for a route and a target.
func (s nameSet) allocateName(text string) string { return s.allocate(sanitizeName(text), "-") }

// allocateTopicName adds Pub/Sub's constraints: at least 3 characters, a letter first, and no prefix goog.
func (s nameSet) allocateTopicName(text string) string {
	name := sanitizeName(text)
	if len(name) < 3 || !unicode.IsLetter(rune(name[0])) || strings.HasPrefix(name, "goog") {
		name = "topic-" + name
	}
	return s.allocate(name, "-")
}

// allocateVariable returns an unused name for an environment variable that holds one part of a target.
func (s nameSet) allocateVariable(targetName, part string) string {
	name := strings.Trim(nonVariablePattern.Get().ReplaceAllString(strings.ToUpper(targetName+"_"+part), "_"), "_")
	if reservedVariablePattern.Get().MatchString(name) {
		name = "TARGET_" + name
	}
	return s.allocate(name, "_")
}

func formatReference(variableName string) string { return "${env:" + variableName + "}" }

func getLastSegment(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }
