package stage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/streamjoin/streamjoin/window"
)

// A Graph is the stages that some sinks need, with their edges. It is for one goroutine at a time.
type Graph struct {
	Stages  []*Stage // each comes after those that feed it
	Sources []*Fan
	Edges   []*Edge // those that lead to a stage
}

// A Fan is a source with the edges that read it, of which there are several if its input is shared.
type Fan struct {
	*Input // that of the first edge
	Edges  []*Edge
}

// A builder is one call of Build.
type builder struct {
	Graph
	stages map[*byte]*Stage // by Input.Share
	fans   map[*byte]*Fan
	err    error
}

// Build checks a description, and returns its graph with new joins. The error names each input that is at fault.
func Build(sinks []Sink) (*Graph, error) {
	b := &builder{stages: map[*byte]*Stage{}, fans: map[*byte]*Fan{}}
	for _, sink := range sinks {
		name, place := "the output", ""
		if len(sinks) > 1 {
			name = fmt.Sprintf("the output %q", sink.Name)
			place = " of the join that feeds " + name
		}
		if sink.Input.Kind != Results && sink.Input.Kind != 0 {
			b.refuse(fmt.Errorf("%s is not a join's results; see join.Results", name))
			continue
		}
		e := b.edge(sink.Input, name, place, nil, 0)
		e.Divert = func(ctx context.Context, ev *Event) (bool, error) { return true, sink.Write(ctx, ev) }
	}
	if len(sinks) == 0 {
		b.refuse(errors.New("there is no output"))
	}
	return &b.Graph, b.err
}

func (b *builder) refuse(err error) { b.err = errors.Join(b.err, err) }

// edge adds an input's edge, after whatever feeds it. place is that of the stage that feeds it, if one does.
func (b *builder) edge(in *Input, name, place string, to *Stage, side window.Side) *Edge {
	if fault := in.fault(); fault != "" {
		b.refuse(errors.New(name + fault))
		return new(Edge)
	}
	e := NewEdge(in, name)
	if in.Kind == Results {
		e.Connect(b.stage(in, place), to, side)
		return e
	}
	e.Connect(nil, to, side)
	fan := b.fans[in.Share]
	if fan == nil || in.Share == nil {
		fan = &Fan{Input: in}
		b.fans[in.Share], b.Sources = fan, append(b.Sources, fan)
	}
	fan.Edges = append(fan.Edges, e)
	return e
}

func (b *builder) stage(in *Input, place string) *Stage {
	if s := b.stages[in.Share]; s != nil && in.Share != nil {
		return s
	}
	if in.Spec.Given != "" {
		place = fmt.Sprintf(" of the join %q", in.Spec.Given)
	}
	s := New(nil)
	s.Spec, s.Place, b.stages[in.Share] = in.Spec, place, s
	b.refuse(s.Open(s))
	for side, input := range s.Inputs {
		name := fmt.Sprintf("the %v input%s", window.Side(side), place)
		b.Edges = append(b.Edges, b.edge(input, name, " of the join that feeds "+name, s, window.Side(side)))
	}
	if s.Name = s.Given; s.Name == "" && b.err == nil {
		s.Name = s.In[window.Left][0].origin(false) + "+" + s.In[window.Right][0].origin(true)
	}
	b.Stages = append(b.Stages, s)
	return s
}

// origin names what feeds an edge. A stage with no name of its own is named after its inputs, so that no other
// stage can come by that name when the graph is changed.
func (e *Edge) origin(enclose bool) string {
	switch {
	case e.From == nil:
		return e.Source.Name()
	case enclose && e.From.Given == "":
		return "(" + e.From.Name + ")"
	}
	return e.From.Name
}

// Resume acts on all watermarks, and finishes any close that was paused, in this run or in the last.
func (g *Graph) Resume(ctx context.Context) error {
	for _, s := range g.Stages {
		if err := s.Advance(ctx, window.Min, window.Min); err != nil {
			return err
		}
	}
	return nil
}

// Cause returns the error with which a failure began. Each join that it has passed through on its way back has wrapped
// it.
func (g *Graph) Cause(err error) error {
	for _, s := range slices.Backward(g.Stages) {
		if s.failure != nil && errors.Is(err, s.failure) {
			return s.failure
		}
	}
	return err
}

// Panicked returns the stage whose call a panic has come from, or nil.
func (g *Graph) Panicked() *Stage {
	for _, s := range slices.Backward(g.Stages) {
		if s.busy {
			return s
		}
	}
	return nil
}

// A Shape says which stages a graph has, and what feeds the two sides of each. It is stored with their state.
type Shape map[string][2]string

// Shape returns the graph's shape, or an error if two stages have one name.
func (g *Graph) Shape() (Shape, error) {
	shape := Shape{}
	for _, s := range g.Stages {
		if _, twice := shape[s.Name]; twice {
			return nil, fmt.Errorf("two joins have the name %q, under which their state would be stored: give each "+
				"its own Options.Name or, if they are meant to be one, call Shared on its results", s.Name)
		}
		shape[s.Name] = [2]string{s.In[window.Left][0].origin(false), s.In[window.Right][0].origin(false)}
	}
	return shape, nil
}

// Check refuses to go on from the state of another graph. A join that is new, or that has a new input, has not seen
// the earlier events, and would report rows as unmatched whose partners were among those.
func (now Shape) Check(stored Shape) error {
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		if inputs, ok := now[name]; !ok {
			changes = append(changes, fmt.Sprintf("the join %q is gone", name))
		} else if inputs != stored[name] {
			changes = append(changes, fmt.Sprintf("the join %q read %q, and now reads %q", name, stored[name], inputs))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if _, ok := stored[name]; !ok {
			changes = append(changes, fmt.Sprintf("the join %q is new", name))
		}
	}
	if changes == nil {
		return nil
	}
	return changed(strings.Join(changes, ", "))
}

// Lacks is Check for a caller who knows only the name of a stored join that the graph does not have.
func (now Shape) Lacks(name string) error {
	return changed(fmt.Sprintf("the join %q is gone, and the joins are now %q", name, slices.Sorted(maps.Keys(now))))
}

func changed(how string) error {
	return fmt.Errorf("the pipeline has changed since its state was stored: %s; a join with other inputs or another "+
		"name has not seen the earlier events, so change it back or reprocess the inputs", how)
}
