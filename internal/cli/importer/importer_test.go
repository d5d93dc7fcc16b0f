package importer

import (
	"encoding/json/v2"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/pushsieve/pushsieve/internal/testkit"
)

var shouldUpdate = flag.Bool("update", false, "rewrite the expected output in testdata")

func TestMain(m *testing.M) {
	testkit.Offline()
	testkit.SeedProperties(25)
	os.Exit(m.Run())
}

type importFunc func([]File) (Result, error)

var samples = map[string]importFunc{"pubsub": ImportPubSub, "arm": ImportServiceBus, "az": ImportServiceBus, "emulator": ImportServiceBus}

func readSample(t testing.TB, name string) string {
	content, err := os.ReadFile("testdata/" + name)
	testkit.Must(t, err)
	return string(content)
}

// runImport returns the rules, the notes and the error as one text.
func runImport(importFiles importFunc, contents ...string) string {
	var files []File
	for _, content := range contents {
		files = append(files, File{"export.json", []byte(content)})
	}
	result, err := importFiles(files)
	output := string(result.Document) + "---\n"
	for _, note := range result.Notes {
		output += note.String()
	}
	if err != nil {
		output += "error: " + err.Error()
	}
	return output
}

func formatJSON[T any](value T) string {
	text, _ := json.Marshal(value, json.Deterministic(true))
	return string(text)
}

// assertOutput expects each of parts in output, but for those that start with !, which must be absent.
func assertOutput(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text, isAbsent := strings.CutPrefix(part, "!"); strings.Contains(output, text) == isAbsent {
			t.Errorf("expected %q in:\n%.3000s", part, output)
		}
	}
}

func TestSamplesGiveExpectedOutputHoweverSaved(t *testing.T) {
	for name, importFiles := range samples {
		content := readSample(t, name+".json")
		if *shouldUpdate {
			testkit.Must(t, os.WriteFile("testdata/"+name+".txt", []byte(runImport(importFiles, content)), 0o600))
		}
		expected, crlf := readSample(t, name+".txt"), strings.ReplaceAll(content, "\n", "\r\n")
		littleEndian, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
		bigEndian, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(content)
		for variant, text := range map[string]string{
			"clean": content, "byte order mark": "\uFEFF" + content, "CRLF": crlf, "UTF-16LE": littleEndian, "UTF-16BE": bigEndian,
			"comments": "/* \"a\" */ // b\n" + content + "// c", "CR": strings.ReplaceAll(content, "\n", "\r"),
		} {
			if output := runImport(importFiles, text); output != expected {
				t.Errorf("%s, %s: got\n%s\nexpected\n%s", name, variant, output, expected)
			}
		}
		assertOutput(t, expected, "!SECRET", "!error:")
	}
}

func TestInvalidExportsNameTheCause(t *testing.T) {
	for content, expected := range map[string]string{
		"":                            "export.json:1: the file is empty",
		"[]":                          "no subscription or rule that can be imported",
		"/*\n*/ [\n{\"name\" 1}]":     "export.json:3: not valid JSON",
		"[] /* open":                  "export.json:1: not valid JSON",
		"[{":                          "export.json:1: not valid JSON",
		"---\nname: a\n":              "--format=json",
		"[\"K\xf6ln\"]":               "save it as UTF-8",
		`[{"name": "a", "topic": 7}]`: `export.json, item 1 is not a Pub/Sub subscription: the value at "/topic"`,
		readSample(t, "arm.json"):     "it has no name or no topic",
		strings.Repeat(" ", 64<<20+1): "over the limit of 64 MiB",
	} {
		assertOutput(t, runImport(ImportPubSub, content), "error: ", expected)
	}
	assertOutput(t, runImport(ImportServiceBus, readSample(t, "pubsub.json")), "is not a Service Bus export")
}

func TestRepeatedEntriesAreImportedOnce(t *testing.T) {
	for name, importFiles := range samples {
		content := readSample(t, name+".json")
		expectedRules, _, _ := strings.Cut(runImport(importFiles, content), "---")
		output := runImport(importFiles, content+content)
		assertOutput(t, output, "a repeated entry")
		if count, expected := strings.Count(output, "- name:"), strings.Count(expectedRules, "- name:"); count != expected {
			t.Errorf("%s: got %d routes, expected %d", name, count, expected)
		}
	}
}

func FuzzImport(f *testing.F) {
	for name := range samples {
		f.Add(readSample(f, name+".json"))
	}
	f.Fuzz(func(t *testing.T, content string) {
		for _, importFiles := range []importFunc{ImportPubSub, ImportServiceBus} {
			if result, err := importFiles([]File{{"export.json", []byte(content)}}); result.RouteCount > 0 && err != nil {
				t.Fatalf("the imported rules do not load: %v", err)
			}
		}
	})
}

func FuzzStandardizeJSON(f *testing.F) {
	f.Add(`{"a": ["//", "\"/*", "\\", ",]"], "b": 1}`)
	f.Add("[1, /* a\n */ 2, // b\n \"c\nd\",]")
	f.Fuzz(func(t *testing.T, text string) {
		output := string(standardizeJSON([]byte(text)))
		if strings.Count(output, "\n") != strings.Count(text, "\n") {
			t.Fatalf("the line count changed in %q", output)
		}
		if _, err := splitValues([]byte(text)); err == nil && output != text {
			t.Fatalf("standard JSON became %q", output)
		}
	})
}

// BenchmarkImport uses one short name for every subscription, which is the worst case for allocating names.
func BenchmarkImport(b *testing.B) {
	for _, source := range []struct {
		name        string
		importFiles importFunc
		itemFormat  string
	}{
		{"pubsub", ImportPubSub, `{"name": "projects/p%[1]d/subscriptions/s", "topic": "projects/p/topics/t", "filter": "attributes.n = \"%[1]d\"",
			"ackDeadlineSeconds": 60, "pushConfig": {"pushEndpoint": "https://example.com/in?token=%[1]d"}}`},
		{"servicebus", ImportServiceBus, `{"id": "/providers/Microsoft.ServiceBus/namespaces/n%[1]d/topics/t/subscriptions/s/rules/r", "sqlFilter": {"sqlExpression": "n = %[1]d"}}`},
	} {
		for _, count := range []int{1000, 10_000} {
			var content []byte
			for i := range count {
				content = fmt.Appendf(content, source.itemFormat, i)
			}
			b.Run(fmt.Sprintf("%s/%d", source.name, count), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if result, err := source.importFiles([]File{{"export.json", content}}); err != nil || result.RouteCount != count {
						b.Fatal(result.RouteCount, err)
					}
				}
			})
		}
	}
}

func TestTopicNamesAreValidInPubSub(t *testing.T) {
	for name, expected := range map[string]string{"orders": "orders", "eu": "topic-eu", "2027-orders": "topic-2027-orders", "google-ads": "topic-google-ads", "eu/orders": "eu-orders"} {
		export := fmt.Sprintf(`{"UserConfig": {"Namespaces": [{"Topics": [{"Name": %q, "Subscriptions": [{"Name": "s"}]}]}]}}`, name)
		output := runImport(ImportServiceBus, export)
		assertOutput(t, output, "topic: "+expected+"\n")
		if strings.Contains(output, "create the topic with the new name") != (name != expected) {
			t.Errorf("expected a note only for a renamed topic:\n%s", output)
		}
	}
}
