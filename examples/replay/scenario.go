package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/streamjoin/streamjoin/watermark"
	"github.com/streamjoin/streamjoin/window"
)

type scenario struct {
	name                string
	window              window.Window
	rule                rule
	filter              watermark.Filter
	where, followStream bool
	steps               []step
}

// A step is a watermark if its Watermark is set, and an event otherwise.
type step struct {
	Watermark     *window.Time
	Side, Key, ID string
	Time, Anchor  window.Time
	Tag           float64
	Delete        bool
}

var sides = map[string]window.Side{"left": window.Left, "right": window.Right}

// scenarios yields the scenarios in a file, up to the first that is malformed.
func scenarios(file string, data []byte) iter.Seq2[scenario, error] {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	return func(yield func(scenario, error) bool) {
		for rest := data; ; {
			rest = bytes.TrimLeft(rest, " \t\r\n")
			if len(rest) == 0 {
				return
			}
			sc, n, err := parse(rest)
			if err != nil {
				line := 1 + bytes.Count(data[:len(data)-len(rest)+n], []byte("\n"))
				err = fmt.Errorf("%s:%d: %w", file, line, err)
			}
			if !yield(sc, err) || err != nil {
				return
			}
			rest = rest[n:]
		}
	}
}

// parse reads the first scenario in data. It returns the offset of its end, or of the error.
func parse(data []byte) (sc scenario, offset int, err error) {
	var text json.RawMessage
	err = json.NewDecoder(bytes.NewReader(data)).Decode(&text)
	var syntax *json.SyntaxError
	switch {
	case !utf8.Valid(text) || data[0] >= 0xfe: // JSON would make different keys equal; 0xfe and 0xff start UTF-16
		return sc, 0, errors.New("the scenario is not UTF-8: save the file in that encoding")
	case errors.As(err, &syntax):
		return sc, int(syntax.Offset) - 1, fmt.Errorf("bad JSON: %w", err)
	case err != nil:
		return sc, 0, errors.New("the input ends inside this scenario")
	}
	// fail finds the part's offset by searching for its text. If that text comes twice, the first has the same fault.
	fail := func(what string, part []byte, err error) (scenario, int, error) {
		return sc, bytes.Index(text, part), fmt.Errorf("%s: %w", what, err)
	}

	var top struct {
		Name, Rule     string
		Window, Filter json.RawMessage
		Where          bool
		FollowStream   bool `json:"follow_stream"`
		Steps          []json.RawMessage
	}
	if err := object(text, &top, "window rule steps", "*"); err != nil {
		return fail("scenario", nil, err)
	}
	sc.name, sc.where, sc.followStream = top.Name, top.Where, top.FollowStream
	if sc.window, err = parseWindow(top.Window); err != nil {
		return fail("window", top.Window, err)
	}
	if sc.rule, err = lookUp(rules, top.Rule); err != nil {
		return fail("rule", []byte(`"rule"`), err)
	}
	if sc.filter, err = parseFilter(top.Filter); err != nil {
		return fail("filter", top.Filter, err)
	}
	sc.steps = make([]step, len(top.Steps))
	for i, text := range top.Steps {
		if sc.steps[i], err = parseStep(text, sc.window.Shape()); err != nil {
			return fail(fmt.Sprint("step ", i), text, err)
		}
	}
	return sc, len(text), nil
}

func parseWindow(text []byte) (window.Window, error) {
	var w struct {
		Kind                                                            string
		Size, Step, Offset, Gap, Wait, Lower, Upper, Tolerance, History time.Duration
	}
	// What is left out is no limit.
	w.Tolerance, w.History, w.Lower, w.Upper = window.Forever, window.Forever, -window.Forever, window.Forever
	if err := object(text, &w, "kind", "*"); err != nil {
		return nil, err
	}
	kind, err := lookUp(map[string]struct {
		window             window.Window
		required, optional string
	}{
		"tumbling": {window.Tumbling{Size: w.Size, Offset: w.Offset}, "size", "offset"},
		"hopping":  {window.Hopping{Size: w.Size, Step: w.Step, Offset: w.Offset}, "size step", "offset"},
		"session":  {window.Session{Gap: w.Gap}, "gap", ""},
		"deadline": {window.Deadline{Wait: w.Wait}, "wait", ""},
		"interval": {window.Interval{Lower: w.Lower, Upper: w.Upper}, "lower upper", ""},
		"asof":     {window.AsOf{Tolerance: w.Tolerance}, "", "tolerance"},
		"last":     {window.Last{Lower: w.Lower, Upper: w.Upper}, "", "lower upper"},
		"first":    {window.First{Lower: w.Lower, Upper: w.Upper}, "", "lower upper"},
		"nearest":  {window.Nearest{Lower: w.Lower, Upper: w.Upper}, "", "lower upper"},
		"table":    {window.Table{History: w.History}, "", "history"},
		"lookup":   {window.Lookup{}, "", ""},
	}, w.Kind)
	if err != nil {
		return nil, fmt.Errorf("kind %w", err)
	}
	return kind.window, object(text, &w, "kind "+kind.required, kind.optional)
}

func parseFilter(text []byte) (watermark.Filter, error) {
	if text == nil {
		return nil, nil
	}
	var f struct {
		Grace     time.Duration
		WhileOpen bool `json:"while_open"`
	}
	err := object(text, &f, "", "grace while_open")
	if f.WhileOpen {
		return watermark.WhileOpen(f.Grace), err
	}
	return watermark.Strict(f.Grace), err
}

func parseStep(text []byte, shape window.Shape) (s step, err error) {
	if err := object(text, &s, "", "*"); err != nil {
		return s, err
	}
	required, optional := "side key time id", "tag"
	switch {
	case s.Watermark != nil:
		required, optional = "watermark", "side"
	case shape == window.PerKey:
		required += " anchor"
	case shape == window.Versions || shape == window.Current:
		optional += " delete"
	}
	if err := object(text, &s, required, optional); err != nil {
		return s, err
	}
	if _, err := lookUp(sides, s.Side); err != nil && (s.Watermark == nil || s.Side != "") {
		return s, fmt.Errorf("side %w", err)
	}
	if s.Delete && sides[s.Side] == window.Left {
		return s, errors.New(`field "delete" is true on the left, but only a right event is a version of the table`)
	}
	return s, nil
}

// object reads a JSON object into v. The object must have all the required fields, and may have the optional ones.
// Both are lists of names with spaces between; an optional of "*" allows any field. A null field counts as absent.
func object(text []byte, v any, required, optional string) error {
	var fields map[string]json.RawMessage
	if json.Unmarshal(text, &fields) != nil {
		return fmt.Errorf("want an object, not %.20s", bytes.Join(bytes.Fields(text), []byte(" ")))
	}
	maps.DeleteFunc(fields, func(_ string, v json.RawMessage) bool { return string(v) == "null" })
	known := strings.Fields(required + " " + optional)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if optional != "*" && !slices.Contains(known, name) {
			return fmt.Errorf("field %q is not one of %s", name, strings.Join(known, ", "))
		}
	}
	for name := range strings.FieldsSeq(required) {
		if fields[name] == nil {
			return fmt.Errorf("field %q is missing", name)
		}
	}
	err := json.Unmarshal(text, v)
	if wrong := new(json.UnmarshalTypeError); errors.As(err, &wrong) {
		want := map[reflect.Kind]string{
			reflect.Int64: "a whole number of 64 bits", reflect.Float64: "a number",
			reflect.String: "a string", reflect.Bool: "true or false", reflect.Slice: "a list",
		}[wrong.Type.Kind()]
		return fmt.Errorf("field %q: want %s, not %s", strings.ToLower(wrong.Field), want, wrong.Value)
	}
	return err
}

func lookUp[V any](m map[string]V, name string) (V, error) {
	v, ok := m[name]
	if !ok {
		return v, fmt.Errorf("%q is not one of %s", name, strings.Join(slices.Sorted(maps.Keys(m)), ", "))
	}
	return v, nil
}
