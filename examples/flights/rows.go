package main

import (
	"io"
	"iter"
	"os"

	"github.com/streamjoin/streamjoin/window"
)

type flight struct {
	origin string
	at     window.Time
	delay  float64 // minutes; NaN if it did not leave
	place  place
}

type observation struct {
	origin      string
	at          window.Time
	temp, visib float64 // degrees Fahrenheit and miles; NaN if missing
}

func (f flight) stamp() (string, window.Time)      { return f.origin, f.at }
func (o observation) stamp() (string, window.Time) { return o.origin, o.at }

func readFlights(s settings) iter.Seq2[flight, error] {
	departure := "sched_dep"
	if s.actual {
		departure = "actual_dep"
	}
	columns := []string{"origin", departure, "dep_delay"}
	return readFile(s.flights, "data/flights.csv", columns, func(r *record) (flight, bool) {
		if s.actual && r.missing(departure) {
			return flight{}, false
		}
		return flight{r.code("origin"), r.time(departure, s.zone), r.number("dep_delay"), r.place}, true
	})
}

func readWeather(s settings) iter.Seq2[observation, error] {
	columns := []string{"origin", "time_hour", "temp", "visib"}
	return readFile(s.weather, "data/weather.csv", columns, func(r *record) (observation, bool) {
		return observation{r.code("origin"), r.time("time_hour", s.zone), r.number("temp"), r.number("visib")}, true
	})
}

// A fileError is an error that already names its file, and its line if it has one.
type fileError struct{ error }

func (e fileError) Unwrap() error { return e.error }

// readFile yields what parse makes of the records of a CSV file, or of the built-in one if name is empty.
func readFile[T any](name, fallback string, columns []string, parse func(*record) (T, bool)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var f io.ReadCloser
		var err error
		file := name
		if file == "" {
			file = fallback
			f, err = builtIn.Open(file)
		} else {
			f, err = os.Open(file)
		}
		if err == nil {
			defer func() { _ = f.Close() }() // It was only read.
			err = eachRecord(file, f, columns, func(r *record) bool {
				v, ok := parse(r)
				return !ok || r.err != nil || yield(v, nil)
			})
		}
		if err != nil {
			var zero T
			yield(zero, fileError{err})
		}
	}
}
