package main

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/streamjoin/streamjoin/window"
)

func (r *record) text(column string) string {
	return strings.TrimSpace(r.fields[slices.Index(r.header, column)])
}

func (r *record) fail(column, cause string) {
	if r.err == nil {
		r.err = fmt.Errorf("%v: %s %.40q %s", r.place, column, r.text(column), cause)
	}
}

func (r *record) missing(column string) bool {
	return slices.Contains([]string{"", "NA", "N/A", "#N/A", "NAN", "NULL"}, strings.ToUpper(r.text(column)))
}

var (
	airport = regexp.MustCompile(`^[A-Z0-9]{3,4}$`)
	grouped = regexp.MustCompile(`^[-+]?[1-9]\d{0,2},\d{3}$`)

	plainNumber = strings.NewReplacer(",", ".", "\u2212", "-")
)

// code reads an airport's code. Anything else is refused, as it would match no weather and look like a gap in the data.
func (r *record) code(column string) string {
	code := strings.ToUpper(r.text(column))
	if r.missing(column) || !airport.MatchString(code) {
		r.fail(column, "is not an airport code like JFK")
	}
	return strings.Clone(code) // The cell shares its memory with the whole row, which should not be kept.
}

// number reads a number with a decimal point or comma. A missing one is NaN.
func (r *record) number(column string) float64 {
	if r.missing(column) {
		return math.NaN()
	}
	text := r.text(column)
	x, err := strconv.ParseFloat(plainNumber.Replace(text), 64)
	if err != nil || math.IsInf(x, 0) {
		r.fail(column, "is not a number")
	} else if grouped.MatchString(text) {
		r.fail(column, "is ambiguous: use a decimal point, and no separator of thousands")
	}
	return x
}

// time reads an ISO 8601 time. If that names no zone it is in zone, which must then not be nil.
func (r *record) time(column string, zone *time.Location) window.Time {
	text := strings.NewReplacer("UTC", "Z", " ", "", "T", "").Replace(strings.ToUpper(r.text(column)))
	for _, suffix := range []string{"Z07:00", "Z0700", "Z07", ""} {
		for _, layout := range []string{"2006-01-0215:04:05", "2006-01-0215:04"} {
			t, err := time.ParseInLocation(layout+suffix, text, time.UTC)
			if err != nil {
				continue
			}
			if suffix == "" && zone == nil {
				r.fail(column, "has no time zone: name one with -zone, such as UTC or America/New_York")
			} else if suffix == "" {
				t, _ = time.ParseInLocation(layout, text, zone) // it has just parsed
			}
			at := window.At(t)
			if at == window.Min || at == window.Max {
				r.fail(column, "is outside the years 1678 to 2261")
			}
			return at
		}
	}
	r.fail(column, "is not a time like 2013-01-01T10:15:00Z")
	return 0
}
