package importer

import (
	"fmt"
	"testing"

	"github.com/pushsieve/pushsieve/internal/rules/secret"
)

func formatPushExport(endpoint, audience string) string {
	return fmt.Sprintf(`{"name": "projects/p/subscriptions/app", "topic": "projects/p/topics/t",
		"pushConfig": {"pushEndpoint": %s, "oidcToken": {"audience": %s}}}`, formatJSON(endpoint), formatJSON(audience))
}

var redactedEndpoints = map[string]string{
	"https://example.com:8443/v1/orderEvents/push-eu?region=eu&v=2": "https://example.com:8443/v1/orderEvents/push-eu?region=eu&v=2",
	"https://user:hidden@example.com/in":                            "https://${env:APP_USER}@example.com/in",
	"https://example.com/in?token=hidden&code=hidden&token=hidden2": "https://example.com/in?token=${env:APP_TOKEN}&code=${env:APP_CODE}&token=${env:APP_TOKEN_2}",
	"https://example.com/in?x=a9hidden%2F3&hidden":                  "https://example.com/in?x=${env:APP_X}&${env:APP_QUERY}",
	"https://example.com/hooks/123456/hidden/":                      "https://example.com/hooks/${env:APP_PATH}",
	"https://example.com/token/hidden#hidden":                       "https://example.com/token/${env:APP_PATH}#${env:APP_FRAGMENT}",
	"https://example.com/{{hidden}}?a=${env:hidden}":                "https://example.com/${env:APP_PATH}?a=${env:APP_A}",
}

func TestEndpointSecretsBecomeVariables(t *testing.T) {
	for endpoint, expected := range redactedEndpoints {
		assertOutput(t, runImport(ImportPubSub, formatPushExport(endpoint, "")), "url: "+expected+"\n", "audience: "+expected+"\n", "!hidden")
	}
	assertOutput(t, runImport(ImportPubSub, formatPushExport("https://example.com/%zz?token=hidden", "")), "not an http(s):// URL", "!hidden")
	assertOutput(t, runImport(ImportPubSub, formatPushExport("http://example.com/?token=hidden", "")), "plain HTTP", "!hidden")
}

func TestAudienceStaysText(t *testing.T) {
	for audience, expected := range map[string]string{
		"123-abc.apps.googleusercontent.com": "123-abc.apps.googleusercontent.com",
		"${env:HOME}":                        "$${env:HOME}",
		"{{ tenant }}":                       "${env:APP_AUDIENCE}",
		"app-hidden":                         "${env:APP_AUDIENCE}",
		"https://example.com/?key=other":     "${env:APP_AUDIENCE}",
	} {
		assertOutput(t, runImport(ImportPubSub, formatPushExport("https://example.com/?token=hidden", audience)), "audience: "+expected+"\n", "!hidden")
	}
}

func FuzzRedactEndpoint(f *testing.F) {
	for endpoint := range redactedEndpoints {
		f.Add(endpoint[len("https://"):])
	}
	f.Fuzz(func(t *testing.T, rest string) {
		endpoint, secrets := "https://"+rest, &redactor{names: nameSet{}, targetName: "app"}
		target, err := convertPushConfig(&pushConfig{PushEndpoint: endpoint}, secrets)
		if err != nil {
			return
		}
		values := map[string]string{}
		for _, v := range secrets.variables {
			values[formatReference(v.name)] = v.value
		}
		if resolved := secret.Replace(target.Content[1].Value, func(reference string) string { return values[reference] }); resolved != endpoint {
			t.Fatalf("%q resolves to %q", endpoint, resolved)
		}
	})
}

func TestSecretInAnAudienceThatIsNotTheEndpointIsRedacted(t *testing.T) {
	importAudience := func(suffix string) string {
		return runImport(ImportPubSub, formatPushExport("https://example.com/in", "https://example.com"+suffix))
	}
	for _, suffix := range []string{"/hooks/x7SECRET9", "/token/secret", "?key=SECRET", "#SECRET"} {
		assertOutput(t, importAudience(suffix), "audience: ${env:APP_AUDIENCE}", "!"+suffix)
	}
	assertOutput(t, importAudience("/orders"), "audience: https://example.com/orders")
}
