package rules

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
)

// ExpectedRequestConfig is an ExpectedRequest before compilation.
type ExpectedRequestConfig struct {
	Method, URL Field[string]
	Headers     []Entry[Field[string]]
	Body        *JSONValue // nil if unset
}

// ExpectedRequest is what a test expects one target to receive. Its text is compared as it is written, and a zero field is not compared.
type ExpectedRequest struct {
	Target      *Target
	Method, URL string
	// Headers has canonical names. An empty value expects the header to be absent or empty.
	Headers map[string]string
	// Body is JSON.
	Body []byte
}

func (c *compiler) compileExpectedRequests(entries []Entry[ExpectedRequestConfig]) (requests []ExpectedRequest) {
	for _, entry := range entries {
		config := entry.Value
		request := ExpectedRequest{Target: cmp.Or(c.targetsByName[entry.Key], c.unnamedTargets[entry.Key]), Headers: map[string]string{}}
		method, _ := c.readText(config.Method, "method")
		request.Method = strings.ToUpper(method)
		request.URL, _ = c.readRawText(config.URL, "url")
		for _, header := range config.Headers {
			name := http.CanonicalHeaderKey(header.Key)
			if _, isRepeated := request.Headers[name]; isRepeated {
				c.report(header.KeyPosition, "the header "+name+" is given twice", "keep one of them")
			}
			request.Headers[name] = header.Value.GetOr("")
		}
		if config.Body != nil {
			request.Body = config.Body.encode()
		}
		if request.Target == nil {
			c.report(entry.KeyPosition, fmt.Sprintf("no target is called %q", Redact(entry.Key)), c.suggestName(entry.Key, c.listTargetNames))
		} else if !request.Target.isURL() && (config.Method.IsSet() || config.URL.IsSet() || config.Headers != nil) {
			c.report(entry.KeyPosition, "this target is not a URL, so it has no method, url or headers", "expect only its body")
		}
		requests = append(requests, request)
	}
	return requests
}

// isURL is also true for an invalid address, which is reported at the target.
func (t *Target) isURL() bool {
	endpoint, _ := t.GuessEndpoint()
	return endpoint.Kind <= URL
}
