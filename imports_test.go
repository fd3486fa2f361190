package streamjoin_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const modulePrefix = "github.com/streamjoin/streamjoin/"

// layers lists the core's packages, with those of the module that each may import beside window and verdict.
var layers = map[string]string{
	"window":               "",
	"internal/verdict":     "",
	"internal/radix":       "",
	"internal/cpucache":    "",
	"internal/wire/custom": "",
	"watermark":            "internal/radix internal/silence",
	"internal/table":       "internal/cpucache",
	"state":                "internal/table",
	"state/codec":          "internal/wire/custom",
	"internal/wire":        "state/codec internal/wire/custom",
	"internal/timeline":    "internal/wire internal/cpucache",
	"internal/operator":    "internal/timeline internal/wire state state/codec watermark",
	"internal/commit":      "state",
	"internal/checkpoint":  "internal/commit internal/timeline internal/wire state",
	"internal/keyspace":    "internal/checkpoint internal/radix internal/table internal/timeline internal/wire state watermark",
	"internal/stage":       "state/codec watermark",
	"internal/silence":     "",
	"internal/feed":        "internal/stage internal/silence internal/wire watermark",
	"internal/engine": "internal/checkpoint internal/keyspace internal/operator internal/stage internal/table " +
		"internal/timeline internal/wire state state/codec watermark",
}

// heavy maps each heavy dependency to the edges that may link it.
var heavy = map[string]string{
	"github.com/twmb/franz-go":      "join/kafkajoin join/promjoin/promkafka",
	"github.com/cockroachdb/pebble": "state/pebblestate",
	"go.etcd.io/bbolt":              "state/boltstate",
	"go.ytsaurus.tech/yt/go/yt":     "state/ytstate",
	// Pebble has metrics of its own, and both it and YT's client use protobuf.
	"github.com/prometheus/client_golang": "join/promjoin state/pebblestate",
	"google.golang.org/protobuf":          "state/protocodec join/promjoin state/pebblestate state/ytstate",
}

func within(path, root string) bool { return path == root || strings.HasPrefix(path, root+"/") }

func TestPackagesImportOnlyWhatTheyMay(t *testing.T) {
	const format = `{{.ImportPath}}|{{join .Imports " "}}|{{join .Deps " "}}`
	out, err := exec.Command("go", "list", "-f", format, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(strings.ReplaceAll(string(out), modulePrefix, "@")) {
		fields := strings.Split(line, "|")
		name := strings.TrimPrefix(fields[0], "@")
		if within(name, "examples") || within(name, "internal/testutil") {
			continue
		}
		allowed, isLayer := layers[name]
		for _, imported := range strings.Fields(fields[1]) {
			imported, own := strings.CutPrefix(imported, "@")
			_, isCore := layers[imported]
			switch {
			case !own || imported == "window" || imported == "internal/verdict":
			case isLayer && !slices.Contains(strings.Fields(allowed), imported), name == "join" && !isCore,
				within(imported, "internal/testutil") && name != "join/jointest", within(imported, "examples"):
				t.Errorf("%s imports %s", name, imported)
			}
		}
		for dependency, edges := range heavy {
			links := slices.ContainsFunc(strings.Fields(fields[2]), func(dep string) bool { return within(dep, dependency) })
			if links && !slices.ContainsFunc(strings.Fields(edges), func(edge string) bool { return within(name, edge) }) {
				t.Errorf("%s links %s", name, dependency)
			}
		}
	}
}
