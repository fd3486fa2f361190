package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/streamjoin/streamjoin/examples/internal/cli"
)

const usage = `Usage: waitclick [-hits FILE -actions FILE] [flags]

Writes one JSON line for each hit that was shown within the wait, saying whether it was clicked.
Inputs are JSON Lines or YSON (.yson), perhaps gzipped (.gz), with times in Unix seconds.
Without inputs, it joins a built-in sample. The file "-" is standard input or output.

`

type config struct {
	hitsPath, actionsPath      string
	format                     string
	outPath, rejectedPath      string
	wait, delay                time.Duration
	stateDir, ytProxy, ytTable string
	ytDiscovery                bool
	backend                    string        // what keeps the state in stateDir
	memory                     size          // for Pebble; zero means its default
	interval                   time.Duration // between commits
}

func (c config) checkpointed() bool { return c.stateDir != "" || c.ytProxy != "" }

// parseFlags writes the usage to help, and returns flag.ErrHelp, if that is what args ask for.
func parseFlags(args []string, help io.Writer) (c config, err error) {
	fs := flag.NewFlagSet("waitclick", flag.ContinueOnError)
	fs.StringVar(&c.hitsPath, "hits", "", "`file` of hit_id, hit_time, hit_payload")
	fs.StringVar(&c.actionsPath, "actions", "", "`file` of hit_id, hit_time, action_time, is_click")
	fs.StringVar(&c.format, "format", "json", "`name` of the format of an input whose name does not say: json or yson")
	fs.DurationVar(&c.wait, "wait", 10*time.Second, "how long after a hit its actions count")
	fs.DurationVar(&c.delay, "delay", 10*time.Second, "how far a row may be behind an earlier row of its file")
	fs.StringVar(&c.outPath, "out", standard, "`file` for the results")
	fs.StringVar(&c.rejectedPath, "rejected", "", "`file` for the rows that were late, outside the wait or future")
	fs.StringVar(&c.stateDir, "state", "", "`directory` to keep checkpoints in, and resume from")
	fs.StringVar(&c.backend, "backend", bolt, "`name` of the store in -state: bolt, or pebble for state beyond memory")
	fs.Var(&c.memory, "memory", "`size` of the state that -backend pebble keeps in memory (default 256MB)")
	fs.StringVar(&c.ytProxy, "yt-proxy", "", "`address` of a YTsaurus HTTP proxy, for -yt-table")
	fs.StringVar(&c.ytTable, "yt-table", "", "`path` of a dynamic table to keep checkpoints in, and resume from")
	fs.BoolVar(&c.ytDiscovery, "yt-discovery", true, "use proxy discovery: talk to the proxies that -yt-proxy lists")
	fs.DurationVar(&c.interval, "checkpoint", time.Second, "time between checkpoints")
	err = cli.Parse(fs, args, usage, help, func(name, value string) error {
		switch {
		case value == "": // as an unset shell variable gives
			return fmt.Errorf("-%s is empty", name)
		case name == "checkpoint" && !c.checkpointed():
			return errors.New("-checkpoint needs -state, or -yt-proxy and -yt-table")
		case name == "backend" && c.stateDir == "":
			return errors.New("-backend needs -state")
		case name == "memory" && c.backend != pebble:
			return errors.New("-memory needs -backend pebble")
		}
		return nil
	})
	switch {
	case err != nil:
	case (c.hitsPath == "") != (c.actionsPath == ""):
		err = errors.New("-hits and -actions need each other")
	case c.hitsPath == standard && c.actionsPath == standard:
		err = errors.New("-hits and -actions cannot both be standard input")
	case (c.ytProxy == "") != (c.ytTable == ""):
		err = errors.New("-yt-proxy and -yt-table need each other")
	case c.stateDir != "" && c.ytProxy != "":
		err = errors.New("-state and -yt-table are two places for one checkpoint: choose one")
	case c.backend != bolt && c.backend != pebble:
		err = fmt.Errorf("-backend is bolt or pebble, not %q", c.backend)
	case c.format != "json" && c.format != "yson":
		err = fmt.Errorf("-format is json or yson, not %q", c.format)
	}
	return c, err
}

// A size is a flag's number of bytes. It must be written with a unit, because a bare 64 is unlikely to mean bytes.
type size int64

func (s *size) String() string { return strconv.FormatInt(int64(*s)>>10, 10) + "KB" }

func (s *size) Set(text string) error {
	text = strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(text), "B"), "I")
	for unit, bytes := range map[string]float64{"K": 1 << 10, "M": 1 << 20, "G": 1 << 30} {
		number, found := strings.CutSuffix(text, unit)
		n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if found && err == nil && n*bytes >= 1 && n*bytes < math.MaxInt64 {
			*s = size(n * bytes)
			return nil
		}
	}
	return errors.New("write a size such as 512KB, 64MB or 2GB")
}
