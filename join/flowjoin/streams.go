package flowjoin

import (
	"fmt"
	"slices"
	"strings"
)

// Streams are the ids of a computation's streams, as in its spec.
type Streams struct {
	// Left and Right are the inputs, and Output gets the results. For a side that has several inputs, see [Union].
	Left, Right, Output string
	// Rejected, if set, is an output that gets a [Rejection] for each event that is not accepted. Without it,
	// an event that does not decode fails its batch, because there is nowhere to keep it.
	Rejected string
	// Timer is needed only if the computation has several timer streams.
	Timer string
}

// Union makes one side of a join from several input streams. Its result is for Streams.Left or Streams.Right.
// The side's watermark is the lowest of its streams' watermarks.
//
// All the streams are read into the side's one event type. A field that is a pointer needs a column in only one of
// them, and is nil for the others. A string field with the tag flowjoin:"stream" needs no column, and gets the id of
// the stream that the event came from.
func Union(ids ...string) string { return strings.Join(ids, unionSeparator) }

// unionSeparator cannot be part of a stream's id. Joining ids with it keeps Streams a comparable struct of strings.
const unionSeparator = "\x00"

// inputs returns the ids of the left side's streams, and then of the right's.
func (s Streams) inputs() [2][]string {
	return [2][]string{strings.Split(s.Left, unionSeparator), strings.Split(s.Right, unionSeparator)}
}

func (s Streams) check() error {
	fields := []struct {
		name, value    string
		union, omitted bool // whether the field may be a Union, and may be left empty
	}{
		{"Left", s.Left, true, false}, {"Right", s.Right, true, false}, {"Output", s.Output, false, false},
		{"Rejected", s.Rejected, false, true}, {"Timer", s.Timer, false, true},
	}
	owners := map[string]string{}
	for _, f := range fields {
		ids := strings.Split(f.value, unionSeparator)
		switch {
		case f.value == "" && f.omitted:
			continue
		case len(ids) > 1 && !f.union:
			return fmt.Errorf("the id in Streams.%s is a Union, which only Left and Right may be", f.name)
		case slices.Contains(ids, ""):
			return fmt.Errorf("the id in Streams.%s is empty", f.name)
		}
		for _, id := range ids {
			switch owner := owners[id]; owner {
			case "":
				owners[id] = f.name
			case f.name:
				return fmt.Errorf("the Union in Streams.%s has %q twice", f.name, id)
			default:
				return fmt.Errorf("both Streams.%s and Streams.%s are %q", owner, f.name, id)
			}
		}
	}
	return nil
}
