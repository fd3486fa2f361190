package join

import "github.com/streamjoin/streamjoin/internal/verdict"

// A Verdict is what became of an event. An event that is not accepted changes nothing, and is
// still the caller's to keep. A verdict is no error: the join goes on. The zero Verdict comes only with an error.
// Its String method gives its name in lower case.
type Verdict = verdict.Verdict

// The verdicts. An event that deserves several gets the first of: Outside for its time or key, Future,
// Late, Outside for having no span, Overflow.
const (
	// Accepted: the event counts in the results.
	Accepted = verdict.Accepted
	// Late: the filter says so, the watermark is Max, or the event could contradict a result.
	Late = verdict.Late
	// Future: the event is further ahead than the filter allows.
	Future = verdict.Future
	// Outside: the window has no span for the event, its time is Min or Max (as a zero time.Time
	// gives), or its key equals nothing (a NaN, or an interface that holds a slice).
	Outside = verdict.Outside
	// Overflow: the key has too many rows, or the store is full.
	Overflow = verdict.Overflow
)
