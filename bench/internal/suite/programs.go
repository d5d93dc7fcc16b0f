package suite

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pushsieve/pushsieve/bench/internal/process"
)

// program is a main package. Its module is a path from bench/.
type program struct {
	title       string
	contender   string // the name that selects it; empty for one that makes its own choice
	module, pkg string
}

var (
	floor       = program{"Floor", "floor", ".", "./cmd/floor"}
	pushsieve   = program{"pushsieve", "pushsieve", "..", "./cmd/pushsieve"}
	profiled    = program{"pushsieve", "pushsieve", ".", "./cmd/profiled"}
	function    = program{"pushsieve as a function", "pushsieve", ".", "./cmd/function"}
	embedded    = program{"pushsieve in process", "pushsieve", ".", "./cmd/embedded"}
	handwritten = program{"Hand-written", "handwritten", "peers", "./cmd/handwritten"}
	benthos     = program{"Benthos", "benthos", "peers", "./cmd/benthos"}
	pull        = program{"pushsieve, pull", "pull", "..", "./cmd/pushsieve"}
	subscriber  = program{"Bare subscriber", "subscriber", ".", "./cmd/subscriber"}
	nginx       = program{"nginx", "nginx", "", ""}
	matchers    = program{"Matchers", "", "peers", "./cmd/matchers"}

	proxies          = []program{floor, pushsieve, nginx, handwritten, benthos}
	headlinePrograms = slices.Concat(proxies, []program{subscriber, pull})
)

// Contenders lists the names that [Options] accepts.
var Contenders = []string{floor.contender, pushsieve.contender, pull.contender, subscriber.contender, nginx.contender, handwritten.contender, benthos.contender, "expr", "quamina"}

func (p program) isPuller() bool { return p == pull || p == subscriber }

// acceptsH2C is false for the Functions Framework and Benthos, which get the same requests over HTTP/1.
func (p program) acceptsH2C() bool { return p == floor || p == pushsieve || p == nginx }

func (b *bench) isSelected(p program) bool {
	return p.contender == "" || includes(b.Contenders, p.contender)
}

func (b *bench) filterSelected(programs []program) []program {
	return slices.DeleteFunc(slices.Clone(programs), func(p program) bool { return !b.isSelected(p) })
}

// build keeps binaries in the user's cache, where Go links them again only after a change
// and where pprof can still find them.
func (b *bench) build(programs []program) error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	for _, p := range b.filterSelected(programs) {
		if b.binaries[p] != "" {
			continue
		}
		if p == nginx {
			if b.binaries[p], err = exec.LookPath(filepath.Join(nginxRoot, "usr/sbin/nginx")); err != nil {
				return fmt.Errorf("install nginx as README.md says, or leave it out of -contenders: %w", err)
			}
			continue
		}
		source := p
		if (p == pushsieve || p == pull) && b.Profiles != "" {
			source = profiled
			if err := os.MkdirAll(b.Profiles, 0o755); err != nil {
				return err
			}
		}
		b.binaries[p] = filepath.Join(cache, "pushsieve-bench", filepath.Base(source.pkg))
		fmt.Fprintln(b.Log, "building", filepath.Base(source.pkg))
		build := exec.Command("go", "build", "-C", source.module, "-o", b.binaries[p], source.pkg)
		build.Stdout, build.Stderr = b.Log, b.Log
		if err := build.Run(); err != nil {
			return fmt.Errorf("building %s, which must be done from bench/: %w", source.pkg, err)
		}
	}
	return nil
}

var punctuation = regexp.MustCompile(`[^a-z0-9]+`)

// start runs p on the measured core. A profile is named after the job.
func (b *bench) start(p program, job string, c process.Command) (*process.Process, error) {
	c.Path = b.binaries[p]
	if b.Profiles != "" {
		c.Env = append(c.Env, "BENCH_PROFILE="+filepath.Join(b.Profiles, punctuation.ReplaceAllString(strings.ToLower(p.contender+" "+job), "-")))
	}
	return b.core.Start(c)
}

// write puts a new file in the temporary directory and returns its path.
func (b *bench) write(name, text string) (string, error) {
	b.written++ // proxies run side by side, and pushsieve would reload a file that another one replaced
	path := filepath.Join(b.tempDir, fmt.Sprint(b.written, "-", name))
	// pushsieve waits 250 ms at start-up for a file that was just written, which a deployed one is not.
	return path, errors.Join(os.WriteFile(path, []byte(text), 0o600), os.Chtimes(path, time.Time{}, time.Now().Add(-time.Minute)))
}
