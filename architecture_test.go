package pushsieve

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pushsieve/pushsieve/internal/testkit"
)

// layers lists the packages from the top down. Each may import only those on later lines.
// A directory includes its subdirectories, unless they are listed themselves.
var layers = [][]string{
	{".", "cmd"},
	{"internal/cli"},
	{"internal/server"},
	{"router"},
	{"internal/console"},
	{"internal/telemetry"},
	{"internal/pipeline"},
	{"internal/delivery"},
	{"internal/rules", "internal/cli/messagefile"},
	{"internal/payload"},
	{"filter", "projection"},
	{"internal/admission", "internal/gcp", "internal/tracing"},
	{"message"},
	{"internal/heap", "internal/jsonstring", "internal/jsonwalk", "internal/lazyregexp", "internal/linewriter", "internal/loopback", "internal/poison", "internal/socket"},
}

const module = "github.com/pushsieve/pushsieve"

func runGoList(t *testing.T, arguments ...string) string {
	output, err := exec.Command("go", append([]string{"list"}, arguments...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(output)
}

// findLayer returns the index of the layer that contains a package, or -1, and the directory that is listed there.
func findLayer(importPath string) (index int, directory string) {
	directory = path.Clean("./" + strings.TrimPrefix(importPath, module))
	for {
		index = slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, directory) })
		if index >= 0 || path.Dir(directory) == "." {
			return index, directory
		}
		directory = path.Dir(directory)
	}
}

func TestImportsPointOneWay(t *testing.T) {
	for line := range strings.Lines(runGoList(t, "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, ".", "./cmd/pushsieve")) {
		if !strings.HasPrefix(line, module) {
			continue
		}
		packages := slices.DeleteFunc(strings.Fields(line), func(importPath string) bool { return !strings.HasPrefix(importPath, module) })
		importerIndex, importerDirectory := findLayer(packages[0])
		if importerIndex < 0 {
			t.Errorf("%s is in no layer", packages[0])
		}
		for _, imported := range packages[1:] {
			if index, directory := findLayer(imported); index <= importerIndex && directory != importerDirectory {
				t.Errorf("%s imports %s", packages[0], imported)
			}
		}
	}
}

func TestRequiredPackagesAreImportedWhereTheyDoTheirJob(t *testing.T) {
	for importer, required := range map[string]string{
		"./router":                   "github.com/go-chi/chi/v5",
		".":                          "github.com/GoogleCloudPlatform/functions-framework-go/functions",
		"./projection":               "github.com/cloudevents/sdk-go/v2/event",
		"./internal/delivery/sender": "cloud.google.com/go/pubsub/v2",
	} {
		if imports := strings.Fields(runGoList(t, "-f", `{{join .Imports " "}}`, importer)); !slices.Contains(imports, required) {
			t.Errorf("%s does not import %s", importer, required)
		}
	}
}

func TestRequiredTopLevelPathsExist(t *testing.T) {
	for _, required := range []string{"function.go", "router", "filter", "projection", "deploy/terraform", "cloudbuild.yaml", "go.mod", "README.md"} {
		if _, err := os.Stat(required); err != nil {
			t.Error(err)
		}
	}
}

func TestFilterNeedsNoNetworkAndNoCloud(t *testing.T) {
	for importPath := range strings.FieldsSeq(runGoList(t, "-deps", "./filter")) {
		if importPath == "net/http" || strings.Contains(importPath, "cloud.google.com") {
			t.Errorf("filter depends on %s", importPath)
		}
	}
}

// Sandboxes differ in the system calls that they accept: gVisor with host networking fails a recvfrom with MSG_NOSIGNAL.
// They all accept the standard library's, so package syscall may supply only constants, such as signals and error numbers.
func TestNoPackageUsesUnsafeOrRawSystemCalls(t *testing.T) {
	forbiddenPattern := regexp.MustCompile(`(?m)^(?:import)?\s*(?:[\w.]+ )?"(?:unsafe|C|golang\.org/x/sys/\w+)"|\bsyscall\.\w+\(|\.SyscallConn\(`)
	directories := runGoList(t, "-deps", "-f", `{{if and .Module .Module.Main}}{{.Dir}}{{end}}`, ".", "./cmd/pushsieve")
	fileCount := 0
	for directory := range strings.Lines(directories) {
		// A glob includes the files for other platforms.
		files, err := fs.Glob(os.DirFS(strings.TrimSpace(directory)), "*.go")
		testkit.Must(t, err)
		for _, file := range files {
			if strings.HasSuffix(file, "_test.go") {
				continue
			}
			fileCount++
			file = filepath.Join(strings.TrimSpace(directory), file)
			if match := forbiddenPattern.FindString(testkit.ReadFile(t, file)); match != "" {
				t.Errorf("%s uses %s", file, strings.TrimSpace(match))
			}
		}
	}
	if fileCount == 0 {
		t.Error("found no Go files")
	}
}
