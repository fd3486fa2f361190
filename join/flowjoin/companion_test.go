package flowjoin_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	// The test cache must know that the companion's tests depend on this.
	_ "github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow/flowtest"
)

const module = "github.com/streamjoin/streamjoin"

func goCommand(t *testing.T, env []string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", args[0], err, out)
	}
	return string(out)
}

// companionDir returns the directory of the companion, for a test that builds it.
func companionDir(t *testing.T) string {
	if testing.Short() {
		t.Skip("slow: it builds a test of its own")
	}
	dir := must(filepath.Abs("../../examples/waitclick/companion"))
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		t.Skip("the companion is a module of its own, and does not come with a download of this one")
	}
	t.Parallel()
	return dir
}

// TestCompanion compiles the companion's own main.go and main_test.go, with the SDK's import path swapped
// for the double's, beside the tests that run main on the simulated worker.
func TestCompanion(t *testing.T) {
	from := companionDir(t)
	into := must(filepath.Abs("../../internal/testutil/flowsim/testdata/companion"))
	// Reading a file tells the test cache that the result depends on it.
	for _, pattern := range []string{from + "/*.sh", from + "/*.md", from + "/*.yson", from + "/orders/*", from + "/../*.go", from + "/../sample/*", into + "/*.go"} {
		for _, name := range must(filepath.Glob(pattern)) {
			must(os.ReadFile(name))
		}
	}
	t.Log("COMPANION_HITS is", os.Getenv("COMPANION_HITS")) // and so does reading a variable
	dir, replace := t.TempDir(), map[string]string{}
	for _, name := range []string{"main.go", "main_test.go"} {
		source := string(must(os.ReadFile(filepath.Join(from, name))))
		swapped := strings.ReplaceAll(source, `"go.ytsaurus.tech/yt/go/flow`, `"`+module+"/internal/testutil/flowsim/flow")
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(swapped), 0o600))
		replace[filepath.Join(into, name)] = filepath.Join(dir, name)

		code := slices.DeleteFunc(strings.Split(source, "\n"), func(line string) bool {
			line = strings.TrimSpace(line)
			return line == "" || strings.HasPrefix(line, "//")
		})
		if name == "main.go" && len(code) > 50 {
			t.Errorf("main.go has grown to %d lines of code", len(code))
		}
	}
	overlay := filepath.Join(dir, "overlay.json")
	must(0, os.WriteFile(overlay, must(json.Marshal(map[string]any{"Replace": replace})), 0o600))

	out := goCommand(t, nil, "test", "-v", "-count=1", "-vet=off", "-overlay="+overlay, into)
	same(t, strings.Count(out, "--- PASS: TestScenarios/"), 22)
	same(t, strings.Count(out, "--- PASS: TestSameAsTheCommand"), 2)
	t.Log(out)
}

// TestOrdersInAModuleOfItsOwn builds the second example as a user would, where no internal package is in reach. The
// double of the SDK takes the SDK's import path. In a workspace, the library comes from the build cache.
func TestOrdersInAModuleOfItsOwn(t *testing.T) {
	orders, root, dir := companionDir(t)+"/orders", must(filepath.Abs("../..")), t.TempDir()
	version := strings.TrimSpace(goCommand(t, nil, "list", "-m", "-f", "{{.GoVersion}}"))
	for path, from := range map[string]string{
		"example.com/orders": orders, "go.ytsaurus.tech/yt/go/flow": root + "/internal/testutil/flowsim/flow",
	} {
		into := filepath.Join(dir, filepath.Base(path))
		must(0, os.CopyFS(into, os.DirFS(from)))
		must(0, os.WriteFile(into+"/go.mod", fmt.Appendf(nil, "module %s\ngo %s\n", path, version), 0o600))
	}
	work := filepath.Join(dir, "go.work")
	must(0, os.WriteFile(work, fmt.Appendf(nil, "go %s\nuse ./orders\nuse ./flow\nuse %q\n", version, root), 0o600))
	out := goCommand(t, []string{"GOWORK=" + work}, "test", "-v", "-count=1", "-vet=off", "example.com/orders")
	contains(t, out, "--- PASS: TestBalances")
}

func TestExamplesImportNothingInternal(t *testing.T) {
	for _, name := range must(filepath.Glob("*_test.go")) {
		if !strings.Contains(string(must(os.ReadFile(name))), "\nfunc Example") {
			continue
		}
		for _, i := range must(parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)).Imports {
			if strings.Contains(i.Path.Value, "/internal/") {
				t.Errorf("%s has an Example, and imports %s", name, i.Path.Value)
			}
		}
	}
}

func TestNothingHeavyIsLinked(t *testing.T) {
	deps := goCommand(t, nil, "list", "-deps", module+"/join", module+"/join/flowjoin", module+"/window", module+"/watermark", module+"/state")
	for _, path := range strings.Fields(deps) {
		for _, heavy := range []string{"grpc", "protobuf", "bbolt", "net/http", "yt/go/flow", "flowsim"} {
			if strings.Contains(path, heavy) {
				t.Errorf("the library links %s", path)
			}
		}
	}
}
