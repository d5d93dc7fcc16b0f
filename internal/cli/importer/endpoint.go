package importer

import (
	"slices"
	"strings"

	"github.com/pushsieve/pushsieve/internal/lazyregexp"
	"github.com/pushsieve/pushsieve/internal/rules"
)

var (
	// urlPattern splits a URL without decoding it: scheme, user information, host, path, query and fragment.
	urlPattern = lazyregexp.New(`(?s)^([^:/?#]+://)([^/?#]*@)?([^/?#]*)([^?#]*)(\?[^#]*)?(#.*)?$`)
	// wordPattern matches a lower-case or camel-case word with up to 2 digits after it, or a short number.
	wordPattern = lazyregexp.New(`^(?:[A-Z]?[a-z]{1,15}(?:[A-Z][a-z]{2,15}){0,3}\d{0,2}|\d{1,3})$`)
	// credentialKeyPattern adds the names that are credentials only in a query to rules.CredentialName.
	credentialKeyPattern = lazyregexp.New(`(?i)key|sig|code|pass|pwd|cred|jwt|hmac|verif|session|^[kpst]$`)
)

// variable is an environment variable that replaces a part of an endpoint.
type variable struct{ name, value, description string }

// redactor replaces the secrets of one subscription with references.
type redactor struct {
	names      nameSet
	targetName string
	variables  []variable
}

func (r *redactor) replaceWithVariable(value, nameSuffix, description string) string {
	if value == "" {
		return ""
	}
	name := r.names.allocateVariable(r.targetName, nameSuffix)
	r.variables = append(r.variables, variable{name, value, description})
	return formatReference(name)
}

// isPlainWords reports whether text is unlikely to be a token. Such text has no syntax in a rules file either.
func isPlainWords(text string) bool {
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("-_.:", r) })
	return !slices.ContainsFunc(words, func(word string) bool { return !wordPattern.Get().MatchString(word) })
}

// redactEndpoint keeps the host and what is plain words. endpoint matches urlPattern.
func (r *redactor) redactEndpoint(endpoint string) string {
	match := urlPattern.Get().FindStringSubmatch(endpoint)
	address, user, host, path, query, fragment := match[1], match[2], match[3], match[4], match[5], match[6]
	if user != "" {
		address += r.replaceWithVariable(user[:len(user)-1], "user", "the user and password, before the @") + "@"
	}
	publicPath, secretPath := splitPath(path)
	address += host + publicPath + r.replaceWithVariable(secretPath, "path", "the path after "+publicPath)
	if query != "" {
		address += "?" + r.redactQuery(query[1:])
	}
	if fragment != "" {
		address += "#" + r.replaceWithVariable(fragment[1:], "fragment", "the fragment, after the #")
	}
	return address
}

// splitPath cuts path before its first segment that may be secret, since a webhook's token may span several.
func splitPath(path string) (public, secret string) {
	offset, followsCredentialName := 0, false
	for segment := range strings.SplitSeq(path, "/") {
		if followsCredentialName || !isPlainWords(segment) {
			return path[:offset], path[offset:]
		}
		offset, followsCredentialName = offset+len(segment)+1, rules.CredentialName.MatchString(segment)
	}
	return path, ""
}

func (r *redactor) redactQuery(query string) string {
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		switch key, value, hasValue := strings.Cut(pair, "="); {
		case !hasValue || !isPlainWords(key):
			pairs[i] = r.replaceWithVariable(pair, "query", "the whole query parameter at that position")
		case rules.CredentialName.MatchString(key) || credentialKeyPattern.Get().MatchString(key) || !isPlainWords(value):
			pairs[i] = key + "=" + r.replaceWithVariable(value, key, "the value of the query parameter "+key)
		}
	}
	return strings.Join(pairs, "&")
}

// redactAudience is for an audience that differs from the endpoint, which was redacted before.
// A setting has no escape for {{, so an audience with one becomes a variable too.
func (r *redactor) redactAudience(audience string) string {
	hasSecret := slices.ContainsFunc(r.variables, func(v variable) bool { return strings.Contains(audience, v.value) })
	if match := urlPattern.Get().FindStringSubmatch(audience); match != nil {
		user, path, query, fragment := match[2], match[4], match[5], match[6]
		_, secretPath := splitPath(path)
		hasSecret = hasSecret || user+secretPath+query+fragment != ""
	}
	if hasSecret || strings.Contains(audience, "{{") {
		return r.replaceWithVariable(audience, "audience", "the whole of oidcToken.audience")
	}
	return strings.ReplaceAll(audience, "${", "$${")
}
