package laws

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// A meter cannot see a scan that calls nothing of the user's. Coverage counters can: they count the
// statements that the library executes, whatever the speed of the machine. A copy of any length counts as one.
func TestStatementsGrowLikeNLogN(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil || testing.Short() {
		t.Skip("it builds a program with the go command")
	}
	dir := t.TempDir()
	program, profile := filepath.Join(dir, "load.exe"), filepath.Join(dir, "profile")
	run := func(t *testing.T, name string, args ...string) {
		if out, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", name, err, out)
		}
	}
	// The counts do not depend on optimization, which takes a third of the time to build.
	const library = "github.com/streamjoin/streamjoin/..."
	run(t, "go", "test", "-c", "-o", program, "-vet=off", "-covermode=count", "-coverpkg="+library,
		"-gcflags="+library+"=-N -l -dwarf=false", "-ldflags=-w", "./testdata/load")

	perEvent := func(t *testing.T, load, order string, rows int) int {
		run(t, program, "-test.coverprofile="+profile, "-load="+load, "-order="+order, "-rows="+strconv.Itoa(rows))
		text, err := os.ReadFile(profile)
		must(t, err)
		total := 0
		for _, line := range strings.Split(strings.TrimSpace(string(text)), "\n")[1:] {
			fields := strings.Fields(line) // a block, its statements, and how often it ran
			statements, statementsErr := strconv.Atoi(fields[1])
			count, countErr := strconv.Atoi(fields[2])
			must(t, errors.Join(statementsErr, countErr))
			total += statements * count
		}
		return total / rows
	}
	for _, load := range []string{
		"interval", "wide semi", "asof", "last", "first", "first touch", "nearest", "long wait", "table", "late versions",
		"hopping", "one bucket", "sessions", "long session", "a key for two", "aggregate",
	} {
		t.Run(load, func(t *testing.T) {
			for _, order := range orders {
				few, many := perEvent(t, load, order, 500), perEvent(t, load, order, 8000)
				t.Logf("%s: %d statements an event, and %d with 16 times the rows", order, few, many)
				if few == 0 || many > 2*few {
					t.Fatal("law 8: the cost of an event follows the rows held")
				}
			}
		})
	}
}
