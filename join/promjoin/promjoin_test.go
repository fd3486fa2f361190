package promjoin_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/streamjoin/streamjoin/internal/testutil/scrape"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/promjoin"
	"github.com/streamjoin/streamjoin/window"
)

func TestEveryFigureIsExported(t *testing.T) {
	var latest promjoin.Latest
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(promjoin.NewCollector("j", latest.Stats))
	latest.Set(join.Stats{
		Left:    join.InputStats{Verdicts: join.Verdicts{Accepted: 1, Late: 2, Future: 3, Outside: 4, Overflow: 5}, Watermark: window.Max},
		Right:   join.InputStats{Verdicts: join.Verdicts{Accepted: 6, Late: 7, Future: 8, Outside: 9, Overflow: 10}, Watermark: window.UnixMilli(1714215000_250)},
		Results: 11, Keys: 12, Rows: 13, Timers: 14, Watermark: window.UnixMilli(-1500), OutputWatermark: window.Min,
	})
	const want = `streamjoin_events_total{join="j",side="left",verdict="accepted"} 1
streamjoin_events_total{join="j",side="left",verdict="future"} 3
streamjoin_events_total{join="j",side="left",verdict="late"} 2
streamjoin_events_total{join="j",side="left",verdict="outside"} 4
streamjoin_events_total{join="j",side="left",verdict="overflow"} 5
streamjoin_events_total{join="j",side="right",verdict="accepted"} 6
streamjoin_events_total{join="j",side="right",verdict="future"} 8
streamjoin_events_total{join="j",side="right",verdict="late"} 7
streamjoin_events_total{join="j",side="right",verdict="outside"} 9
streamjoin_events_total{join="j",side="right",verdict="overflow"} 10
streamjoin_input_watermark_timestamp_seconds{join="j",side="left"} +Inf
streamjoin_input_watermark_timestamp_seconds{join="j",side="right"} 1.71421500025e+09
streamjoin_keys{join="j"} 12
streamjoin_output_watermark_timestamp_seconds{join="j"} -Inf
streamjoin_results_total{join="j"} 11
streamjoin_rows{join="j"} 13
streamjoin_timers{join="j"} 14
streamjoin_watermark_timestamp_seconds{join="j"} -1.5
`
	if diff := cmp.Diff(want, scrape.Samples(registry, "streamjoin_")); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
	for line := range strings.Lines(scrape.Samples(registry, "# TYPE")) {
		if strings.Contains(line, "_total ") != strings.HasSuffix(line, " counter\n") {
			t.Errorf("counters, and only they, end in _total: %s", line)
		}
	}
}

func TestJoinsShareARegistryUnderAnyNames(t *testing.T) {
	var unset, set promjoin.Latest
	set.Set(join.Stats{Watermark: window.Unix(7)})
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(promjoin.NewCollector("a", unset.Stats), promjoin.NewCollector("b\"} 1\n", set.Stats))
	const want = `streamjoin_watermark_timestamp_seconds{join="a"} -Inf
streamjoin_watermark_timestamp_seconds{join="b\"} 1\n"} 7
`
	if diff := cmp.Diff(want, scrape.Samples(registry, "streamjoin_watermark")); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestRegisterNamesWhatIsWrong(t *testing.T) {
	var latest promjoin.Latest
	registry := prometheus.NewRegistry()
	registry.MustRegister(promjoin.NewCollector("taken", latest.Stats))
	for want, c := range map[string]prometheus.Collector{
		"name is empty":   promjoin.NewCollector("", latest.Stats),
		"Stats is nil":    promjoin.NewCollector("j", nil),
		"not valid UTF-8": promjoin.NewCollector("\xff", latest.Stats),
		"duplicate":       promjoin.NewCollector("taken", latest.Stats),
	} {
		if err := registry.Register(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}

func TestLinksNoKafkaClient(t *testing.T) {
	deps, err := exec.Command("go", "list", "-deps", ".").CombinedOutput()
	if err != nil || !strings.Contains(string(deps), "client_golang") || strings.Contains(string(deps), "franz-go") {
		t.Errorf("go list gave the error %v and the packages\n%s", err, deps)
	}
}
