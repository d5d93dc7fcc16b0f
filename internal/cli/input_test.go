package cli

import (
	"net/http"
	"testing"

	"github.com/pushsieve/pushsieve/internal/testkit"
)

func TestResultsBeforeATransientErrorArePrinted(t *testing.T) {
	schemaService := testkit.NewReceiver(t)
	schemaService.SetStatus(http.StatusServiceUnavailable)
	t.Setenv("PUBSUB_EMULATOR_HOST", schemaService.URL)
	t.Chdir(t.TempDir())
	const payloads = "payloads: [{pubsub_schema: projects/p/schemas/order}]\n"
	for name, content := range map[string]string{
		"old.yaml": payloads + "routes: [{name: r, sql: kind = 'none', to: '-'}]",
		"new.yaml": payloads + "routes: [{name: r, sql: kind = 'a' OR data.total > 9, to: '-'}]",
		"messages.jsonl": `{"message":{"messageId":"first","attributes":{"kind":"a"}}}
{"message":{"messageId":"second","data":"AA==","attributes":{"googclient_schemarevisionid":"a1","googclient_schemaname":"projects/p/schemas/order"}}}`,
	} {
		testkit.WriteFile(t, name, content)
	}
	for _, args := range [][]string{{"match", "--rules", "new.yaml"}, {"diff", "old.yaml", "new.yaml"}} {
		output := expectCommand(t, 2, "first", append(args, "messages.jsonl")...)
		testkit.ExpectContains(t, output, "messages.jsonl:2: ", "503")
	}
}
