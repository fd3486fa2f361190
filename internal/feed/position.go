package feed

import (
	"fmt"
	"reflect"

	"github.com/streamjoin/streamjoin/internal/stage"
	"github.com/streamjoin/streamjoin/internal/wire"
)

// A Position is how far a run had come at a commit. It is stored with the joins' state.
type Position struct {
	Shape   stage.Shape               `yson:"shape"`
	Sources map[string]SourcePosition `yson:"sources"`
	Sinks   map[string]int64          `yson:"sinks"`
}

// A SourcePosition is the user's position in one source, and the times that the source had reached there.
type SourcePosition struct {
	Data  []byte   `yson:"data"`
	Type  []string `yson:"type"`
	Times Times    `yson:"times"`
}

// valueVersion is the version of wire's encoding in which Data is written.
const valueVersion = 2

// Keep readies the loop to be committed, and returns the shape of its graph. It refuses a source that could not go on
// after a restart, whose rows would be lost or joined twice.
func (l *Loop) Keep() (stage.Shape, error) {
	names := map[string]bool{}
	for _, s := range l.Sources {
		e := s.Edges[0]
		switch {
		case s.PositionType == nil || s.Label == "":
			return nil, fmt.Errorf("%s has no position to go on from: make it with join.Resume, and give its Source a "+
				"Name", e.Name)
		case names[s.Label]:
			return nil, fmt.Errorf("two sources have the name %q: name them apart or, if they are one, use "+
				"Input.Shared", s.Label)
		case s.Chan.IsValid() && s.Pass == nil:
			return nil, fmt.Errorf("the source %q has Live but no Pass, so its position would not follow the live rows",
				s.Label)
		}
		names[s.Label] = true
		var err error
		if s.stored, err = wire.New(s.PositionType, e.To.Codecs); err != nil {
			return nil, fmt.Errorf("the position of the source %q cannot be stored: %w", s.Label, err)
		}
		s.storedAs = s.stored.Describe()
	}
	for _, e := range l.Edges {
		l.guardStorage(e)
	}
	return l.Shape()
}

// Restore puts the sources where an earlier run has left them.
func (l *Loop) Restore(stored map[string]SourcePosition) (err error) {
	for _, s := range l.Sources {
		at, ok := stored[s.Label]
		if !ok {
			continue
		}
		if s.storedAs, err = s.stored.Reads(at.Type, valueVersion); err == nil {
			err = s.setPosition(at.Data)
		}
		if err != nil {
			return fmt.Errorf("read the position of the source %q: %w", s.Label, err)
		}
		s.Start(at.Times)
		s.resumed = true
	}
	return nil
}

// Positions returns where the sources are.
func (l *Loop) Positions() (map[string]SourcePosition, error) {
	positions := map[string]SourcePosition{}
	for _, s := range l.Sources {
		data, err := s.appendPosition(nil)
		if err != nil {
			return nil, err
		}
		positions[s.Label] = SourcePosition{data, s.storedAs, s.Stored()}
	}
	return positions, nil
}

func (s *Source) appendPosition(dst []byte) ([]byte, error) {
	dst, err := s.stored.Append(dst, s.position)
	if err != nil {
		return nil, fmt.Errorf("store the position of the source %q: %w", s.Label, err)
	}
	return dst, nil
}

func (s *Source) setPosition(data []byte) error {
	reflect.NewAt(s.PositionType, s.position).Elem().SetZero()
	return s.stored.Decode(data, valueVersion, s.position)
}
