package main

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

type place struct {
	file string
	line int
}

func (p place) String() string { return fmt.Sprintf("%s:%d", p.file, p.line) }

// A record is a row of a file. Its methods read a column by name, and keep the first error.
type record struct {
	place          place
	header, fields []string
	err            error
}

// eachRecord calls f for each record below the header, until f returns false or the record has an error.
func eachRecord(file string, in io.Reader, columns []string, f func(*record) bool) error {
	r := record{place: place{file: file}}
	limiter := &rowLimiter{in: bufio.NewReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))}
	lines := bufio.NewReader(limiter)
	comma, err := r.findHeader(lines, limiter, columns)
	if err != nil {
		return err
	}
	above := r.place.line
	rows := csv.NewReader(lines)
	rows.Comma, rows.FieldsPerRecord, rows.TrimLeadingSpace = comma, -1, comma != '\t'
	for r.err == nil {
		limiter.startRow()
		r.fields, err = rows.Read()
		var syntax *csv.ParseError
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.As(err, &syntax):
			return fmt.Errorf("%v: %w", place{file, above + syntax.StartLine}, syntax.Err)
		case len(r.fields) > 0: // After an error these are the fields so far, which still tell the line.
			line, _ := rows.FieldPos(0)
			r.place.line = above + line
		}
		if err != nil {
			return fmt.Errorf("%v: %w", r.place, err)
		}
		n := len(r.header)
		switch {
		case blank(r.fields):
		case len(r.fields) < n || !blank(r.fields[n:]):
			r.err = fmt.Errorf("%v: %d fields, but the header has %d", r.place, len(r.fields), n)
		case !f(&r):
			return nil
		}
	}
	return r.err
}

func blank(fields []string) bool { return strings.TrimSpace(strings.Join(fields, "")) == "" }

// findHeader reads up to the first line that names one of the columns, and returns its separator.
func (r *record) findHeader(lines *bufio.Reader, limiter *rowLimiter, columns []string) (rune, error) {
	for r.place.line = 1; ; r.place.line++ {
		limiter.startRow()
		line, err := lines.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, fmt.Errorf("%v: %w", r.place, err)
		}
		for _, comma := range ",;\t|" {
			names := csv.NewReader(bytes.NewReader(line))
			names.Comma, names.TrimLeadingSpace = comma, comma != '\t'
			r.header, _ = names.Read() // The line may be a title, which need not be CSV.
			for i, name := range r.header {
				r.header[i] = strings.ToLower(strings.Join(strings.Fields(name), "_"))
			}
			if slices.ContainsFunc(columns, func(c string) bool { return slices.Contains(r.header, c) }) {
				return comma, r.checkHeader(columns)
			}
		}
		if err != nil {
			return 0, fmt.Errorf("%s:1: no header with the columns %s: is the file CSV in UTF-8?",
				r.place.file, strings.Join(columns, ", "))
		}
	}
}

func (r *record) checkHeader(columns []string) error {
	for r.header[len(r.header)-1] == "" {
		r.header = r.header[:len(r.header)-1]
	}
	for _, c := range columns {
		if i := slices.Index(r.header, c); i < 0 {
			return fmt.Errorf("%v: the header has no column %s", r.place, c)
		} else if slices.Contains(r.header[i+1:], c) {
			return fmt.Errorf("%v: the header has the column %s twice", r.place, c)
		}
	}
	return nil
}
