package checkpoint

import (
	"fmt"
	"reflect"
	"strings"
	"time"
	"unsafe"

	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/window"
)

// Version is the version of the checkpoints that this release writes.
const Version = 3

// A Manifest is the record that each commit rewrites. It says what all the others are.
type Manifest struct {
	Version int
	Contents
	Position []byte // the user's, encoded
}

// ValueVersion returns the version of the values and states in the checkpoint. Version 3 has those of version 2.
func (m *Manifest) ValueVersion() int { return min(m.Version, wire.FormatVersion) }

// Contents is the part of a Manifest that is stored as one value.
type Contents struct {
	PositionType []string `yson:"position"`
	Joins        []Join   `yson:"joins"`
}

// A Join is the state of one Runner, or of the shards of one join.
type Join struct {
	Number uint64              `yson:"number"` // it is in the keys of the join's records
	Name   string              `yson:"name"`   // empty for a Runner that is known by its place alone
	Shape  uint8               `yson:"shape"`
	Rule   string              `yson:"rule"`
	Window string              `yson:"window"` // for people to read
	Types  map[string][]string `yson:"types"`
	// Timers stands for the settings under which the timer records were made. It is empty if there are none.
	Timers  string     `yson:"timers"`
	Runners []Progress `yson:"runners"`
}

// Progress is how far one Runner had come.
type Progress struct {
	Left   int64 `yson:"left_watermark"`
	Right  int64 `yson:"right_watermark"`
	Closed int64 `yson:"closed"` // spans that end by this time have closed
	// OpenFrom, under a window of the shape PerKey, is the anchor before which all keys have closed. Otherwise it is
	// nil.
	OpenFrom *int64 `yson:"open_from,omitempty"`
	Birth    uint64 `yson:"birth"` // the last that was given to a key
	Page     uint64 `yson:"page"`  // the last number that was given to a page
	Keys     int64  `yson:"keys"`  // that have a head
	Rows     int64  `yson:"rows"`
	Loose    int64  `yson:"loose,omitempty"` // those of the rows that are loose
	// Latest has, by side, a time that no row is after. It is empty unless the Runner may write loose rows.
	Latest []int64 `yson:"latest,omitempty"`
	// TimersFrom is a time that no timer record is before, or nil if none is known. A restore looks for the first timer
	// from there, because a disk would otherwise have to step over all those that it has deleted but not yet cleared
	// away.
	TimersFrom *int64 `yson:"timers_from,omitempty"`
}

// Count returns the numbers of the join's heads and loose rows.
func (j *Join) Count() (n Count) {
	for _, p := range j.Runners {
		n.Heads, n.Loose = n.Heads+p.Keys, n.Loose+p.Loose
	}
	return n
}

// A Count is numbers of records, by which a reader can tell that none is missing.
type Count struct{ Heads, Loose int64 }

// Add counts the records of a key.
func (n *Count) Add(k *StoredKey) {
	n.Heads, n.Loose = n.Heads+int64(min(k.Records, 1)), n.Loose+int64(len(k.Loose))
}

func (n Count) String() string {
	if n.Loose == 0 {
		return fmt.Sprintf("%d keys", n.Heads)
	}
	return fmt.Sprintf("%d keys and %d loose rows", n.Heads, n.Loose)
}

// Label names the join in an error.
func (j *Join) Label() string {
	if j.Name == "" {
		return fmt.Sprintf("Runner %d", j.Number)
	}
	return fmt.Sprintf("the join %q", j.Name)
}

type contentsV1 struct {
	Types   map[string][]string `yson:"types"`
	Runners []struct {
		Shape  uint8               `yson:"shape"`
		Rule   string              `yson:"rule"`
		Types  map[string][]string `yson:"types"`
		Left   int64               `yson:"left_watermark"`
		Right  int64               `yson:"right_watermark"`
		Floor  int64               `yson:"floor"`
		Serial uint64              `yson:"serial"`
		Keys   int64               `yson:"keys"`
	} `yson:"runners"`
}

// parseManifest reads a manifest of any version. It keeps data.
func parseManifest(data []byte) (*Manifest, error) {
	r := wire.Reader{Buf: data}
	r.ReadVersion(Version)
	m := &Manifest{Version: r.Version}
	r.Version = m.ValueVersion()
	if r.Version == 1 {
		var old contentsV1
		get(&r, &old)
		m.PositionType = old.Types["position"]
		for i, o := range old.Runners {
			progress := Progress{Left: o.Left, Right: o.Right, Closed: o.Floor, Birth: o.Serial, Keys: o.Keys}
			m.Joins = append(m.Joins, Join{
				Number: uint64(i), Shape: o.Shape, Rule: o.Rule, Types: o.Types, Runners: []Progress{progress},
			})
		}
	} else {
		get(&r, &m.Contents)
	}
	m.Position = r.Bytes()
	numbers := map[uint64]bool{}
	for _, j := range m.Joins {
		r.Require(len(j.Runners) > 0 && !numbers[j.Number])
		numbers[j.Number] = true
		if m.Version == 2 {
			j.inferOpenFrom()
		}
	}
	if err := r.End(); err != nil {
		return nil, fmt.Errorf("manifest: %w", err)
	}
	return m, nil
}

// inferOpenFrom fills in what version 2 lacks, from its description of a Deadline.
func (j *Join) inferOpenFrom() {
	text, isDeadline := strings.CutPrefix(j.Window, "window.Deadline{Wait:")
	text, _, _ = strings.Cut(text, "}")
	wait, err := time.ParseDuration(text)
	for i := 0; isDeadline && err == nil && i < len(j.Runners); i++ {
		j.Runners[i].OpenFrom = new(int64(window.Time(j.Runners[i].Closed).Sub(wait - 1)))
	}
}

func get[T any](r *wire.Reader, v *T) {
	t, err := wire.New(reflect.TypeFor[T](), nil)
	r.Fail(err)
	r.Value(t, unsafe.Pointer(v))
}
