// Command disk measures a join whose state is on the disk, and what commits cost.
//
//	disk [-memory MiB] [-times n] [-drain] [-backend pebble|bolt|none] [-dir parent] [-cpuprofile file] measurement ...
//
// The measurements are:
//
//	attribution  the workload of that name, with -times as much state as -memory and a commit each second;
//	             then how long a restart takes, and with -drain what is left on the disk in the end
//	pause        how long the join stands still for a commit of 100,000 changed keys
//	onerow       the bytes and the time of a commit of one new row, on a key of a million rows
//	hopping      the heap of a join under Hopping, and of the same join after a restore
//	heavy        the heap that a commit holds when keys are a few kB each
//	stores       the memory, open files and goroutines of 150 stores that share -memory
//	gain         the bytes of commits in which 100 keys each gain a row of 1 kB
//	large        the memory that 150 rows of 1 MB take under three keys
//	load         the CPU time for giving each of -keys keys a row
//
// The last three take a -window: interval, tumbling, hopping, session or table.
//
// Each prints one line. Peak RSS belongs to the process, so give each measurement a run of its own.
// flink/run.sh runs the first on Flink.
// docs/performance.md has the method and the figures.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"path/filepath"
	"runtime/pprof"
)

var (
	memory     = flag.Int64("memory", 64, "pebblestate's Options.Memory, in MiB")
	times      = flag.Int64("times", 10, "attribution: the size of the state, as a multiple of -memory")
	drain      = flag.Bool("drain", false, "attribution: drain the join at the end")
	backend    = flag.String("backend", "pebble", "pebble; or bolt or, for heavy, none, with which the Runner keeps its state in memory")
	windowName = flag.String("window", "interval", "gain, large and load: interval, tumbling, hopping, session or table")
	ruleName   = flag.String("rule", "inner", "attribution: inner, or left or right for the outer join that reports that side")
	percent    = flag.Int64("percent", 100, "attribution: stop after this part of the events, as a run of Flink that was cut short")
	keyCount   = flag.Int("keys", 100_000, "load: the number of keys")
	parent     = flag.String("dir", "", "where to make the temporary directory for the state")
	profile    = flag.String("cpuprofile", "", "write a CPU profile to this file")
)

var ctx = context.Background()

// A measurement keeps its state at path, where there is nothing yet.
var measurements = map[string]func(path string){
	"attribution": attribution, "pause": pause, "onerow": oneRow, "hopping": hopping, "heavy": heavy,
	"gain": gain, "large": large, "load": load, "stores": stores,
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if flag.NArg() == 0 || *memory <= 0 || *times <= 0 || windows[*windowName] == nil {
		log.Fatal("name a measurement and a window that go doc lists, and keep -memory and -times positive")
	}
	if *profile != "" {
		f := must(os.Create(*profile))
		check(pprof.StartCPUProfile(f))
		defer func() {
			pprof.StopCPUProfile()
			check(f.Close())
		}()
	}
	for _, name := range flag.Args() {
		measure, ok := measurements[name]
		if !ok {
			log.Fatalf("unknown measurement %q", name)
		}
		dir := must(os.MkdirTemp(*parent, "streamjoin-bench-"))
		measure(filepath.Join(dir, "state"))
		check(os.RemoveAll(dir))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
