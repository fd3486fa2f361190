package flowjoin

import (
	"fmt"
	"reflect"
)

// An eventType is what the package knows of the struct for one side's events.
type eventType struct {
	table
	streamField []int // the index of the field with the tag flowjoin:"stream", if there is one
}

func eventTypeOf(t reflect.Type) (eventType, error) {
	tab, err := tableOf(t)
	if err != nil {
		return eventType{}, err
	}
	e := eventType{table: tab}
	for _, f := range reflect.VisibleFields(t) {
		tag, tagged := f.Tag.Lookup("flowjoin")
		if !tagged {
			continue
		}
		v, err := reflect.New(t).Elem().FieldByIndexErr(f.Index)
		switch {
		case tag != "stream":
			return e, fmt.Errorf(`%v.%s has the tag flowjoin:%q, and the only such tag is flowjoin:"stream"`,
				t, f.Name, tag)
		case e.streamField != nil:
			return e, fmt.Errorf(`%v has two fields with the tag flowjoin:"stream"`, t)
		case err != nil || !v.CanSet() || v.Kind() != reflect.String:
			return e, fmt.Errorf(`%v.%s has the tag flowjoin:"stream", so it must be an exported string, `+
				`and not behind an embedded pointer`, t, f.Name)
		}
		e.streamField = f.Index
		e.table = e.without(func(c column) bool { return reflect.DeepEqual(c.index, f.Index) })
	}
	return e, nil
}

// decode fills the event that the pointer event points to from a message.
func (e eventType) decode(in *input, event any) error {
	v := reflect.ValueOf(event).Elem()
	v.SetZero() // otherwise a null would keep the previous event's value, and a pointer would overwrite that event
	if err := in.row.ConvertTo(event); err != nil {
		return err
	}
	if e.streamField != nil {
		v.FieldByIndex(e.streamField).SetString(in.stream)
	}
	return nil
}
