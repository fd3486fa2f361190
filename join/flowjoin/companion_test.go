package flowjoin_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	// The test cache must know that the companion's tests depend on this.
	_ "github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow/flowtest"
)

const module = "github.com/streamjoin/streamjoin"

func goCommand(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", args[0], err, out)
	}
	return string(out)
}

// TestCompanion compiles the companion's own main.go and main_test.go, with the SDK's import path swapped
// for the double's, beside the tests that run main on the simulated worker. It does so once for each form of the SDK's AddMessage.
func TestCompanion(t *testing.T) {
	if testing.Short() {
		t.Skip("slow: it builds a test of its own")
	}
	from := must(filepath.Abs("../../examples/waitclick/companion"))
	into := must(filepath.Abs("../../internal/testutil/flowsim/testdata/companion"))
	if _, err := os.Stat(from); errors.Is(err, fs.ErrNotExist) {
		t.Skip("the companion is a module of its own, and does not come with a download of this one")
	}
	// Reading a file tells the test cache that the result depends on it.
	for _, pattern := range []string{from + "/*.sh", from + "/*.md", from + "/pipeline.yson", from + "/../*.go", from + "/../sample/*", into + "/*.go"} {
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

	args := []string{"test", "-v", "-count=1", "-overlay=" + overlay}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	for name, more := range map[string][]string{"released SDK": nil, "early SDK": {"-tags=flow_old_sdk", "-skip=TestSetup"}} {
		t.Run(name, func(t *testing.T) {
			out := goCommand(t, slices.Concat(args, more, []string{into})...)
			same(t, strings.Count(out, "--- PASS: TestScenarios/"), 22)
			same(t, strings.Count(out, "--- PASS: TestSameAsTheCommand"), 2)
			t.Log(out)
		})
	}
}

func TestNothingHeavyIsLinked(t *testing.T) {
	deps := goCommand(t, "list", "-deps", module+"/join", module+"/join/flowjoin", module+"/window", module+"/watermark", module+"/state")
	for _, path := range strings.Fields(deps) {
		for _, heavy := range []string{"grpc", "protobuf", "bbolt", "net/http", "yt/go/flow", "flowsim"} {
			if strings.Contains(path, heavy) {
				t.Errorf("the library links %s", path)
			}
		}
	}
}
