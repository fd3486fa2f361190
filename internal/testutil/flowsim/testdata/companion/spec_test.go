package main

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"go.ytsaurus.tech/yt/go/schema"
	"go.ytsaurus.tech/yt/go/yson"

	"github.com/streamjoin/streamjoin/internal/testutil/flowsim/flow"
	"github.com/streamjoin/streamjoin/join/flowjoin"
)

type node = map[string]any

func needs(t *testing.T, what string, n any, keys ...string) node {
	t.Helper()
	for _, key := range keys {
		if _, ok := n.(node)[key]; !ok {
			t.Fatalf("%s has no %s", what, key)
		}
	}
	return n.(node)
}

// children returns the values under a key that may be missing.
func children(n node, key string) []any {
	if list, ok := n[key].([]any); ok {
		return list
	}
	m, _ := n[key].(node)
	return slices.Collect(maps.Values(m))
}

// The keys are those for which Flow's launcher and its spec have no default, or none that works.
func TestSpecsHaveWhatFlowRequires(t *testing.T) {
	for _, options := range []string{"", "--ipv6", "--orders", "--orders --ipv6 --rpc-proxy rpc:9013"} {
		text, commands, err := setup(t, nil, append(strings.Fields(options), "c", "//a", "p")...)
		must(t, err)
		var file node
		must(t, yson.Unmarshal(text, &file))
		needs(t, "the file", file, "cluster_url", "proxy_role", "path", "spec", "vanilla", "address_resolver")
		same(t, file["address_resolver"], any(node{"enable_ipv4": true, "enable_ipv6": true}))
		vanilla := needs(t, "vanilla", file["vanilla"], "enable", "pool", "worker", "node_config")
		ipv6 := strings.Contains(options, "--ipv6")
		same(t, vanilla["node_config"], any(node{"address_resolver": node{"enable_ipv4": !ipv6, "enable_ipv6": ipv6}}))

		created := func(path any) {
			name := strings.TrimPrefix(path.(string), "<cluster=c>")
			if !slices.ContainsFunc(commands, func(c []string) bool { return c[3] == "create" && c[5] == name }) {
				t.Errorf("%q: setup.sh does not create %s", options, name)
			}
		}
		spec := needs(t, "the spec", file["spec"], "computations", "resources")
		var written, read []any
		for _, value := range children(spec, "computations") {
			c := needs(t, "a computation", value, "computation_class_name", "output_stream_ids")
			written, read = append(written, children(c, "output_stream_ids")...), append(read, children(c, "input_stream_ids")...)
			for _, source := range children(c, "source_streams") {
				source := needs(t, "a source", source, "source_class_name", "parameters")
				created(needs(t, "a source", source["parameters"], "queue_path", "consumer_path")["queue_path"])
				needs(t, "a reader", c["watermark_strategy"], "event_timestamp_assigner", "watermark_generator")
			}
			for _, sink := range children(c, "sinks") {
				sink := needs(t, "a sink", sink, "sink_class_name", "input_stream_ids", "parameters")
				created(needs(t, "a sink", sink["parameters"], "queue_path", "producer_path")["queue_path"])
				read = append(read, children(sink, "input_stream_ids")...)
			}
		}
		needs(t, "the join", spec["computations"].(node)["join"], "group_by_schema", "timer_streams", "required_resource_ids")
		for _, id := range written {
			if !slices.Contains(read, id) {
				t.Errorf("%q: nothing reads the stream %s, so its messages would vanish", options, id)
			}
		}
	}
}

func TestQueueOfRejectionsHasTheirColumns(t *testing.T) {
	_, commands, err := setup(t, nil, "--orders", "c", "//a", "p")
	must(t, err)
	c := commands[slices.IndexFunc(commands, func(c []string) bool { return slices.Contains(c, "//a/rejected_queue") })]
	var attributes struct {
		Schema []schema.Column `yson:"schema"`
	}
	must(t, yson.Unmarshal([]byte(c[len(c)-1]), &attributes))
	same(t, attributes.Schema[:len(attributes.Schema)-2], flow.NewYSONStream[struct {
		flow.YSONMessage
		flowjoin.Rejection
	}]("rejected").Schema.Columns())
}
