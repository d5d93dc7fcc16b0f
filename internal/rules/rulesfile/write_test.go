package rulesfile_test

import (
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/pushsieve/pushsieve/internal/rules/rulesfile"
)

func TestWriteKeepsLongSectionsWhole(t *testing.T) {
	for _, entryCount := range []int{1, 100, 101, 200, 201, 450} {
		var targets, routes strings.Builder
		for i := range entryCount {
			fmt.Fprintf(&targets, "  t%d: https://example.com/%[1]d\n", i)
			fmt.Fprintf(&routes, "  - name: r%d\n    to: [t%[1]d]\n    sql: |\n      n = %[1]d\n", i)
		}
		expected := "targets:\n" + targets.String() + "\n# A head comment.\nroutes:\n" + routes.String()
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(expected), &document); err != nil {
			t.Fatal(err)
		}
		if actual, err := rulesfile.Write(document.Content[0]); err != nil || string(actual) != expected {
			t.Errorf("%d entries gave error %v and:\n%s", entryCount, err, actual)
		}
	}
}
