// Command bench times the library beside two hand-written baselines, interleaved.
//
//	bench [-runs n] [-only implementation,...] [-cpuprofile file] [workload ...]
//
// The workloads are waitclick, interval, tumbling, hotkey and orders. The implementations are:
//
//	streamjoin          a Runner, given a slice of events in each call to Push
//	streamjoin-each     a Runner, given one event in each call
//	streamjoin-example  waitclick only: the join that examples/waitclick ships
//	streamjoin-whole    Push, on the join that the next four run (for orders, streamjoin is that already)
//	run-iter            Join.Run, from two iterators
//	run-ahead           Join.Run, from two iterators with Input.ReadAhead
//	run-slice           Join.Run, from two slices
//	run-chan            Join.Run, from two channels that hold every event before the clock starts
//	plain               maps, slices and container/heap
//	floor               tuned by hand for the one workload; orders has none
//
// Join.Run reads the key and the time from the row, so its rows are whole events. Those of streamjoin are only the
// values, as the baselines' are. streamjoin-whole tells the cost of the larger rows apart from the cost of Join.Run.
//
// Each run prints the workload, the implementation, events a second, and the results' count and checksum.
// A wrong count or checksum is an error. docs/performance.md has the method.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"runtime/pprof"
	"slices"
	"strings"

	"github.com/streamjoin/streamjoin/internal/bench/workload"
	"github.com/streamjoin/streamjoin/join"
)

var (
	runs    = flag.Int("runs", 3, "runs of each implementation")
	only    = flag.String("only", "", "run only these implementations, separated by commas")
	profile = flag.String("cpuprofile", "", "write a CPU profile to this file")
)

var implementations = []string{
	"streamjoin", "streamjoin-each", "streamjoin-example", "streamjoin-whole",
	"run-iter", "run-ahead", "run-slice", "run-chan", "plain", "floor",
}

type (
	adJoin  = workload.Join[workload.Ad]
	rowJoin = workload.Join[workload.Row]
	// An implementation prepares one pass over a workload, which adds its results to out.
	implementation = func(out *workload.Sum) workload.Pass
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	chosen := implementations
	if *only != "" {
		chosen = strings.Split(*only, ",")
	}
	for _, name := range chosen {
		if !slices.Contains(implementations, name) {
			log.Fatalf("unknown implementation %q: choose from %s", name, strings.Join(implementations, ", "))
		}
	}
	if *profile != "" {
		f, err := os.Create(*profile)
		check(err)
		check(pprof.StartCPUProfile(f))
		defer func() {
			pprof.StopCPUProfile()
			check(f.Close())
		}()
	}
	names := flag.Args()
	if len(names) == 0 {
		names = []string{"waitclick", "interval", "tumbling", "hotkey", "orders"}
	}
	for _, name := range names {
		switch name {
		case "waitclick":
			compareAds(workload.WaitClick(), chosen)
		case "interval":
			compareRows(workload.Interval(), chosen, intervalWindow, newPlainInterval, newFloorInterval)
		case "tumbling":
			compareRows(workload.Tumbling(), chosen, tumblingWindow, newPlainTumbling, newFloorTumbling)
		case "hotkey":
			compareRows(workload.HotKey(), chosen, hotKeyWindow, newPlainHotKey, newFloorHotKey)
		case "orders":
			compareOrders(workload.Orders(), chosen)
		default:
			log.Fatalf("unknown workload %q", name)
		}
	}
}

func compareAds(w *workload.Workload[workload.Ad], chosen []string) {
	const day = 86_400_000
	all := wholeAds().implementations(w)
	all["streamjoin"] = fed(w, func(out *workload.Sum) adJoin { return newWaitClick(out, false) })
	all["streamjoin-each"] = fed(w, func(out *workload.Sum) adJoin { return newWaitClick(out, true) })
	all["streamjoin-example"] = fed(w, func(out *workload.Sum) adJoin { return newExampleWaitClick(out, w.Events[0].HitTime-day) })
	all["plain"], all["floor"] = fed(w, newPlainWaitClick), fed(w, newFloorWaitClick)
	compare(w, chosen, all)
}

func compareRows(w *workload.Workload[workload.Row], chosen []string, win join.Window, plain, floor func(*workload.Sum) rowJoin) {
	all := wholeRows(win).implementations(w)
	all["streamjoin"] = fed(w, func(out *workload.Sum) rowJoin { return newPairs(innerJoin(win), out, false) })
	all["streamjoin-each"] = fed(w, func(out *workload.Sum) rowJoin { return newPairs(innerJoin(win), out, true) })
	all["plain"], all["floor"] = fed(w, plain), fed(w, floor)
	compare(w, chosen, all)
}

func compareOrders(w *workload.Workload[workload.Order], chosen []string) {
	orders := wholeOrders()
	all := orders.implementations(w)
	all["streamjoin"] = all["streamjoin-whole"]
	delete(all, "streamjoin-whole")
	all["streamjoin-each"] = fed(w, func(out *workload.Sum) workload.Join[workload.Order] { return orders.driver(out, true) })
	all["plain"] = fed(w, newPlainOrders)
	compare(w, chosen, all)
}

// fed returns the implementation that is fed batches and watermarks. start returns its empty join.
func fed[E any](w *workload.Workload[E], start func(*workload.Sum) workload.Join[E]) implementation {
	return func(out *workload.Sum) workload.Pass { return w.Fed(start(out)) }
}

func compare[E any](w *workload.Workload[E], chosen []string, all map[string]implementation) {
	for range *runs {
		for _, name := range chosen {
			if all[name] != nil {
				r, err := w.Measure(name, all[name])
				check(err)
				fmt.Println(r)
			}
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
