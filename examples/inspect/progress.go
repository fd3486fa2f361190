package main

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
)

// A progress keeps one line up to date on a terminal. Elsewhere it writes nothing.
type progress struct {
	terminal io.Writer
	due      <-chan time.Time // nil unless there is a terminal
	width    int
}

func newProgress(w io.Writer) *progress {
	if f, ok := w.(*os.File); ok {
		if info, err := f.Stat(); err == nil && info.Mode()&fs.ModeCharDevice != 0 {
			return &progress{terminal: w, due: time.Tick(200 * time.Millisecond)}
		}
	}
	return new(progress)
}

func (p *progress) show(records, bytes int64, share float64) {
	select {
	case <-p.due:
		p.write(fmt.Sprintf("%.0f%% of the keys: %d records, %d MB", 100*share, records, bytes/1e6))
	default:
	}
}

func (p *progress) write(line string) {
	fmt.Fprintf(p.terminal, "%-*s\r", p.width, line)
	p.width = len(line)
}

func (p *progress) stop() {
	if p.width > 0 {
		p.write("")
	}
}
