package flowsim

import (
	"math/rand/v2"
	"slices"
)

// A Source is a queue together with the computation that reads it into one of the worker's inputs. It
// makes that input's watermark as Flow does: the latest time of the slowest tablet, less the bound on disorder.
// A tablet that has had no row holds the watermark at 0.
type Source struct {
	worker *Worker
	stream string
	bound  uint64
	latest []uint64 // by tablet
	rng    *rand.Rand
}

// NewSource returns the source of an input. The bound is out_of_orderness_bound, in seconds.
func (w *Worker) NewSource(stream string, tablets int, bound uint64) *Source {
	return &Source{w, stream, bound, make([]uint64, tablets), rand.New(rand.NewPCG(w.Faults.Seed, uint64(len(stream))))}
}

// Write adds a row to a random tablet, as a write without $tablet_index does. The row is as for [Worker.Send].
func (s *Source) Write(eventTime uint64, row any) {
	s.worker.Send(s.stream, eventTime, row)
	before, tablet := s.Watermark(), s.rng.IntN(len(s.latest))
	s.latest[tablet] = max(s.latest[tablet], eventTime)
	if after := s.Watermark(); after > before {
		s.worker.Advance(after, s.stream)
	}
}

// Watermark returns the source's watermark, which is 0 while it has none.
func (s *Source) Watermark() uint64 { return max(slices.Min(s.latest), s.bound) - s.bound }
