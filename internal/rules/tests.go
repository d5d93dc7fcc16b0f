package rules

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// TestConfig is a Test before compilation.
type TestConfig struct {
	Position    Position
	Name        Field[string]
	MessageFile Field[string]
	Attributes  Field[map[string]string]
	// Data is nil if unset. A string is the payload itself, and any other value is encoded as JSON.
	Data  *JSONValue
	Topic Field[string]
	Now   Field[string]

	Routes, RoutesInclude Field[[]Field[string]]
	Requests              []Entry[ExpectedRequestConfig]
	Fails                 bool
}

// Test is one entry of a rules file's tests.
type Test struct {
	Name string
	// File is the rules file that holds it.
	File string
	Line int
	// The message is in MessageFile, relative to File, or is MessageText, or else is Attributes and Data.
	MessageFile string
	MessageText string
	Attributes  map[string]string
	Data        []byte
	// IsDecoded says that Data is the payload as rules read it, not as it is published.
	IsDecoded bool
	Topic     string
	// Now is the value of now(), or zero for the clock's.
	Now time.Time

	// The rest is the expected result.
	Routes []string
	// AllowsOtherRoutes says that routes besides Routes may match or fail.
	AllowsOtherRoutes bool
	Requests          []ExpectedRequest
	Fails             bool
}

// IsInlineMessage reports whether a test's message is the content of a message file, and not its path.
func IsInlineMessage(text string) bool {
	return strings.Contains(text, "\n") || strings.HasPrefix(text, `{"`)
}

func (c *compiler) compileTests(configs []TestConfig) {
	for i, config := range configs {
		test := Test{Line: int(config.Position.Line), Attributes: config.Attributes.GetOr(nil), Fails: config.Fails}
		name, _ := c.readText(config.Name, "name")
		test.Name = cmp.Or(name, fmt.Sprintf("test %d", i+1))
		test.Topic, _ = c.readText(config.Topic, "topic")
		test.Now = c.parseTime(config.Now)
		if config.Position.Source != nil {
			test.File = config.Position.Source.name
		}
		if text := config.MessageFile.GetOr(""); IsInlineMessage(text) {
			test.MessageText = text
		} else {
			test.MessageFile, _ = c.readText(config.MessageFile, "message")
		}
		if config.MessageFile.IsSet() && (config.Attributes.IsSet() || config.Data != nil) {
			c.report(config.MessageFile.Position, "this test gives its message twice", "keep either message:, or attributes: and data:")
		}
		if data := config.Data; data != nil && data.Kind == JSONString {
			test.Data = []byte(data.Text)
		} else if data != nil {
			test.Data, test.IsDecoded = data.encode(), true
		}
		c.compileExpectations(&test, &config)
		c.ruleSet.Tests = append(c.ruleSet.Tests, test)
	}
}

func (c *compiler) compileExpectations(test *Test, config *TestConfig) {
	test.Routes = c.readExpectedRoutes(config.Routes.GetOr(config.RoutesInclude.GetOr(nil)))
	test.Requests = c.compileExpectedRequests(config.Requests)
	test.AllowsOtherRoutes = !config.Routes.IsSet() && (config.RoutesInclude.IsSet() || test.Requests != nil)
	switch {
	case config.Routes.IsSet() && config.RoutesInclude.IsSet():
		c.report(config.RoutesInclude.Position, "this test has both routes and routes_include", "keep routes: for exactly these routes, or routes_include: for at least these")
	case config.RoutesInclude.IsSet() && test.Routes == nil:
		c.report(config.RoutesInclude.Position, "routes_include has no route, so every message would pass", "list a route, or write routes: [] for a non-match")
	case !config.Routes.IsSet() && !test.AllowsOtherRoutes && !config.Fails:
		c.report(config.Position, "this test expects nothing", "add routes: [NAME, …], or routes: [] for a non-match")
	}
}

func (c *compiler) readExpectedRoutes(fields []Field[string]) (names []string) {
	for _, field := range fields {
		name, ok := c.readText(field, "a route's name")
		if ok && c.routesByName[name] == nil {
			c.report(field.Position, fmt.Sprintf("no route is called %q", name), c.suggestName(name, c.listRouteNames))
		}
		names = append(names, name)
	}
	return names
}
