package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"
)

// A report is what the command prints. The README describes its JSON.
type report struct {
	Version  int           `json:"version"`
	Records  int64         `json:"records"`
	Bytes    int64         `json:"bytes"`
	Position any           `json:"position"`
	Joins    []*joinReport `json:"joins"`
	Damage   []string      `json:"damage,omitempty"`
}

type joinReport struct {
	Name    string              `json:"name"`
	Shape   string              `json:"shape"`
	Rule    string              `json:"rule"`
	Window  string              `json:"window,omitempty"`
	Types   map[string][]string `json:"types"`
	Runners []runnerReport      `json:"runners"`
	Keys    int64               `json:"keys"`
	Rows    int64               `json:"rows"`
	Bytes   int64               `json:"bytes"`
	Largest []keyReport         `json:"largest"`
	Found   []keyReport         `json:"found,omitempty"`
}

type runnerReport struct {
	Left  string `json:"left_watermark"`
	Right string `json:"right_watermark"`
}

type keyReport struct {
	Key   any    `json:"key"`
	Bytes int64  `json:"bytes"`
	Rows  int64  `json:"rows"`
	Holds []item `json:"holds,omitempty"`
}

// An item is a row or an accumulator.
type item struct {
	Kind  string `json:"kind"`
	Time  string `json:"time,omitempty"`
	Start string `json:"start,omitempty"`
	End   string `json:"end,omitempty"`
	Value any    `json:"value"`
}

func (r *report) writeJSON(w io.Writer) error {
	_, err := fmt.Fprintln(w, compact(r))
	return err
}

func (r *report) writeText(out io.Writer, key *string) error {
	w := bufio.NewWriter(out)
	fmt.Fprintf(w, "format version %d: %d records, %d bytes\nposition: %s\n",
		r.Version, r.Records, r.Bytes, compact(r.Position))
	for i, j := range r.Joins {
		title := fmt.Sprintf("Runner %d", i)
		if j.Name != "" {
			title = "join " + compact(j.Name)
		}
		fmt.Fprintf(w, "\n%s: %s under %s\n", title, j.Rule, printable(cmp.Or(j.Window, "the shape "+j.Shape)))
		for shard, runner := range j.Runners {
			var which string
			if len(j.Runners) > 1 {
				which = fmt.Sprintf(" of shard %d", shard)
			}
			fmt.Fprintf(w, "  watermarks%s: left %s, right %s\n", which, runner.Left, runner.Right)
		}
		fmt.Fprintf(w, "  %d keys, %d rows, %d bytes\n", j.Keys, j.Rows, j.Bytes)
		if key != nil {
			j.writeFound(w, *key)
		} else if len(j.Largest) > 0 {
			fmt.Fprintf(w, "  %12s %10s  largest keys\n", "bytes", "rows")
			for _, k := range j.Largest {
				fmt.Fprintf(w, "  %12d %10d  %s\n", k.Bytes, k.Rows, compact(k.Key))
			}
		}
	}
	fmt.Fprintln(w)
	for _, damage := range r.Damage {
		fmt.Fprintln(w, "damage:", damage)
	}
	if len(r.Damage) == 0 {
		fmt.Fprintln(w, "every record is sound")
	}
	return w.Flush()
}

func (j *joinReport) writeFound(w io.Writer, key string) {
	if len(j.Found) == 0 {
		fmt.Fprintf(w, "  no key is written %s\n", printable(key))
	}
	for _, k := range j.Found {
		fmt.Fprintf(w, "  key %s: %d rows, %d bytes\n", compact(k.Key), k.Rows, k.Bytes)
		for _, it := range k.Holds {
			line := "    " + it.Kind
			if it.Time != "" {
				line += " at " + it.Time
			}
			if it.End != "" {
				line += fmt.Sprintf(" in [%s, %s)", it.Start, it.End)
			}
			fmt.Fprintf(w, "%s: %s\n", line, compact(it.Value))
		}
	}
}

// compact returns a value as JSON on one line.
func compact(v any) string {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	if err := e.Encode(v); err != nil {
		return printable(fmt.Sprintf("%q", err))
	}
	return printable(strings.TrimSuffix(b.String(), "\n"))
}

// printable writes each character that a terminal might obey, or hide, as an escape of JSON. Stored text stays text.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}
