package main

// TestCompanion, in package flowjoin, compiles the files here together with those of examples/waitclick/companion.

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"go.ytsaurus.tech/yt/go/yson"
)

const (
	root         = "../../../../../"
	companionDir = root + "examples/waitclick/companion/"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

// The doubles of the commands log their arguments, and yt insert-rows logs its input as one more.
var commandDoubles = map[string]string{
	"yt": `{ printf '%s\0' yt "$@"; [ "$1" != insert-rows ] || { cat; printf '\0'; }; printf '\1'; } >>"$LOG"
		if [ "$3" != get ]; then echo 1-2-3-4; elif [ -n "$CLUSTER_NAME" ]; then echo "\"$CLUSTER_NAME\""; else exit 1; fi`,
	"python3": `[ -n "$HAS_SYNC_MINI" ] && { printf '%s\0' python3 "$@"; printf '\1'; } >>"$LOG"`,
}

// shell runs sh with doubles for yt and python3, and returns its output and the commands that it gave them.
func shell(t *testing.T, env []string, args ...string) (output []byte, commands [][]string, err error) {
	if runtime.GOOS == "windows" {
		t.Skip("setup.sh needs a POSIX shell")
	}
	dir := t.TempDir()
	for name, script := range commandDoubles {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	cmd := exec.Command("sh", args...)
	cmd.Env = append([]string{"PATH=" + dir + ":" + os.Getenv("PATH"), "LOG=" + filepath.Join(dir, "log")}, env...)
	output, err = cmd.Output()
	log, _ := os.ReadFile(filepath.Join(dir, "log"))
	for command := range strings.SplitSeq(string(log), "\x00\x01") {
		if command != "" {
			commands = append(commands, strings.Split(command, "\x00"))
		}
	}
	return output, commands, err
}

func setup(t *testing.T, env []string, args ...string) (spec []byte, commands [][]string, err error) {
	return shell(t, env, append([]string{companionDir + "setup.sh"}, args...)...)
}

func TestSetupRefusesBadArguments(t *testing.T) {
	bad := [][]string{
		{}, {"c", "home", "p"}, {"c", "//a b", "p"}, {"c", "//a", `p"`}, {"c|d", "//a", "p"}, {"c", "//a", ""}, {"--name"},
		{"", "//a", "p"}, {"c:", "//a", "p"}, {"http://c/api", "//a", "p"}, {"c", "//a", "p", "--ipv6"},
	}
	for _, option := range [][]string{
		{"--name", "a:80"}, {"--name", ""}, {"--url", "a&b"}, {"--url", "ftp://a"}, {"--rpc-proxy", "host"}, {"--rpc-proxy", "http://a:1"},
		{"--tablets", "0"}, {"--cpu", "1.5"}, {"--memory", "4G"}, {"--memory", "99999999999"}, {"--other", "1"},
	} {
		bad = append(bad, append(option, "c", "//a", "p"))
	}
	for _, args := range bad {
		spec, commands, err := setup(t, nil, args...)
		if err == nil || len(spec)+len(commands) > 0 {
			t.Errorf("%q: error %v after the commands %q", args, err, commands)
		}
	}
	// With no name to be had, it asks the cluster and creates nothing.
	spec, commands, err := setup(t, nil, "host:8000", "//a", "p")
	if err == nil || len(spec) > 0 || len(commands) != 1 {
		t.Errorf("error %v after the commands %q", err, commands)
	}
}

func TestSetupTellsAddressesApart(t *testing.T) {
	type addresses struct {
		Proxy, URL, Name string
		Aliases          map[string]string
		RPCProxies       []string
		IPv4, IPv6       bool
	}
	for _, tc := range []struct {
		args, clusterName string
		want              addresses
	}{
		{"plain", "", addresses{Proxy: "plain", URL: "plain", Name: "plain", Aliases: map[string]string{}, IPv4: true}},
		{"yt.example.com:8000", "demo", addresses{
			Proxy: "yt.example.com:8000", URL: "http://yt.example.com:8000", Name: "demo",
			Aliases: map[string]string{"demo": "http://yt.example.com:8000"}, IPv4: true,
		}},
		{"--name mine --url proxies.default.svc:80 --rpc-proxy [2001:db8::1]:9013 --ipv6 https://outside.example.com/", "demo", addresses{
			Proxy: "https://outside.example.com", URL: "http://proxies.default.svc:80", Name: "mine",
			Aliases: map[string]string{"mine": "http://proxies.default.svc:80"}, RPCProxies: []string{"[2001:db8::1]:9013"}, IPv6: true,
		}},
	} {
		text, commands, err := setup(t, []string{"CLUSTER_NAME=" + tc.clusterName}, append(strings.Fields(tc.args), "//home/x", "pool")...)
		must(t, err)
		var file struct {
			URL     string `yson:"cluster_url"`
			Clients struct {
				Connection struct {
					Proxies []string `yson:"proxy_addresses"`
				} `yson:"default_connection"`
			} `yson:"clients_cache"`
			Vanilla struct {
				Aliases map[string]string          `yson:"proxy_url_aliasing_rules"`
				Node    map[string]map[string]bool `yson:"node_config"`
				Worker  map[string]int64           `yson:"worker"`
			} `yson:"vanilla"`
		}
		must(t, yson.Unmarshal(text, &file))
		_, name, _ := strings.Cut(string(text), "<cluster=")
		name, _, _ = strings.Cut(name, ">")
		same(t, addresses{
			commands[len(commands)-1][2], file.URL, name,
			file.Vanilla.Aliases, file.Clients.Connection.Proxies,
			file.Vanilla.Node["address_resolver"]["enable_ipv4"], file.Vanilla.Node["address_resolver"]["enable_ipv6"],
		}, tc.want)
		same(t, file.Vanilla.Worker, map[string]int64{"count": 1, "cpu_limit": 2, "memory_limit": 4 << 30})
		same(t, strings.Contains(string(text), "@"), false)
	}
}

func TestSetupPrefersSyncMini(t *testing.T) {
	_, commands, err := setup(t, []string{"HAS_SYNC_MINI=1"}, "c", "//a", "p")
	must(t, err)
	last := commands[len(commands)-1]
	same(t, []string{last[0], last[3], last[4]}, []string{"python3", "c", "//a/pipeline"})
	same(t, slices.ContainsFunc(commands, func(c []string) bool { return slices.Contains(c, "pipeline") }), false)
}
