package flowjoin

import (
	"cmp"
	"reflect"
)

// SetLimits lowers the bytes that a key's state and a message may have, so that a test can reach them often.
func (f *Function[_, _, _, _]) SetLimits(state, message int) { f.limits = limits{state, message} }

// CheckColumns makes New's checks of the columns of a fold on External state. It spares compiling a join for each.
func CheckColumns[Event, K, Accumulator, Out any]() error {
	event := reflect.TypeFor[Event]()
	_, err := newLayout(Streams{}, storage{}, event, event, reflect.TypeFor[K](), reflect.TypeFor[Out]())
	_, rowErr := rowTableOf(reflect.TypeFor[Accumulator]())
	return cmp.Or(err, rowErr)
}

// InferredCells returns the type of the cells that is inferred for each of a struct's columns.
func InferredCells[T any]() map[string]string {
	tab, _ := tableOf(reflect.TypeFor[T]())
	cells := map[string]string{}
	for _, c := range inferColumns(tab, asSDK) {
		cells[c.Name] = c.cell.String()
	}
	return cells
}
