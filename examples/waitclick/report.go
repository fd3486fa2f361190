package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/streamjoin/streamjoin/examples/waitclick/clickjoin"
	"github.com/streamjoin/streamjoin/examples/waitclick/internal/input"
	"github.com/streamjoin/streamjoin/examples/waitclick/internal/output"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

// emit writes a result. Its two strings may be any bytes, so they give way to fields that can hold those.
func (j *job) emit(_ context.Context, _ join.At[clickjoin.Key], r clickjoin.Joined) error {
	j.pos.Results++
	if r.IsClick {
		j.pos.Clicked++
	}
	return j.out.Write(struct {
		HitID any `json:"hit_id"`
		clickjoin.Joined
		Payload any `json:"hit_payload"`
	}{output.Text(r.HitID), r, output.Text(r.Payload)})
}

// reject writes a row that the join did not take.
func (j *job) reject(side window.Side, row *input.Row, verdict join.Verdict) error {
	type fields struct {
		HitID      any     `json:"hit_id"`
		HitTime    uint64  `json:"hit_time"`
		Payload    any     `json:"hit_payload,omitempty"`
		ActionTime *uint64 `json:"action_time,omitempty"`
		IsClick    *bool   `json:"is_click,omitempty"`
	}
	f := fields{HitID: output.Text(row.HitID), HitTime: row.HitTime}
	if side == hits {
		f.Payload = output.Text(row.Payload)
	} else {
		f.ActionTime, f.IsClick = &row.Time, &row.IsClick
	}
	return j.rejected.Write(struct {
		File    string `json:"file"`
		Line    int64  `json:"line"`
		Verdict string `json:"verdict"`
		Fields  fields `json:"fields"`
	}{j.sources[side].name, row.Line, verdict.String(), f})
}

const looksLikeMillis = "over 24 hours in the future: the times look like milliseconds, and must be Unix seconds"

// summarize reports on the whole job, earlier runs included, and returns what the command fails with.
func (j *job) summarize(interrupted bool) error {
	w := j.std.err
	for side, name := range [...]string{hits: "hits:", actions: "actions:"} {
		rows, n := j.pos.Inputs[side].At.Rows, &j.pos.Inputs[side].Verdicts
		fmt.Fprintf(w, "%-8s %d rows, %d accepted, %d late, %d outside, %d future\n", name,
			rows, n[join.Accepted], n[join.Late], n[join.Outside], n[join.Future])
	}
	fmt.Fprintf(w, "results: %d rows, %d clicked\n", j.pos.Results, j.pos.Clicked)

	h, a := &j.pos.Inputs[hits], &j.pos.Inputs[actions]
	if h.Partial > 0 {
		fmt.Fprintf(w, "warning: hit_payload is missing or null in %d of the hits, and counts as empty\n", h.Partial)
	}
	if a.Partial > 0 {
		fmt.Fprintf(w, "warning: is_click is missing or null in %d of the actions, and counts as false\n", a.Partial)
	}
	switch rows := j.pos.rows(); {
	case interrupted && j.checkpointed():
		return fmt.Errorf("%w: run the same command to go on", errInterrupted)
	case interrupted:
		return fmt.Errorf("%w: hits that were still waiting have no result", errInterrupted)
	case rows > 0 && rows == h.Verdicts[join.Future]+a.Verdicts[join.Future]:
		return errors.New("all rows are " + looksLikeMillis)
	}
	for side, p := range j.pos.Inputs {
		switch name := j.sources[side].name; p.At.Rows {
		case 0:
			fmt.Fprintf(w, "warning: %s has no rows\n", name)
		case p.Verdicts[join.Future]:
			fmt.Fprintf(w, "warning: all rows of %s are %s\n", name, looksLikeMillis)
		}
	}
	return nil
}

// status is the line of progress that a terminal shows.
func (j *job) status() string {
	line := fmt.Sprintf("%d rows, %d results, %d hits open", j.pos.rows(), j.pos.Results, j.runner.Stats().Keys)
	if h, a := j.sources[hits], j.sources[actions]; h.size >= 0 && a.size >= 0 && h.size+a.size > 0 {
		return fmt.Sprintf("%d%%: %s", min(100, 100*j.bytesRead.Load()/(h.size+a.size)), line)
	}
	return line
}

// showProgress writes over the last line of progress. It leaves the cursor at the start of the line, so that a
// result, which is longer, covers it.
func (j *job) showProgress(line string) {
	if line != "" || j.progressWidth > 0 {
		fmt.Fprintf(j.std.err, "%-*s\r", j.progressWidth, line)
	}
	j.progressWidth = len(line)
}
