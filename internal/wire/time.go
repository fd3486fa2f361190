package wire

import (
	"reflect"
	"time"
)

// timeIn returns the address of v, whose type is time.Time or is defined as it.
func timeIn(v reflect.Value) *time.Time { return (*time.Time)(v.Addr().UnsafePointer()) }

func appendTime(b []byte, t time.Time) []byte {
	b = append(appendInt(append(b, '['), t.Unix()), ';')
	b = append(appendInt(b, int64(t.Nanosecond())), ';')
	if t.Location() != time.UTC {
		zone, offset := t.Zone()
		b = append(appendInt(b, int64(offset)), ';')
		b = append(appendString(b, zone), ';')
		b = append(appendString(b, locationName(t)), ';')
	}
	return append(b, ']')
}

// locationName returns the name by which to load t's location, or "" if that is a fixed zone.
func locationName(t time.Time) string {
	if t.Location() == time.Local {
		return "Local"
	}
	if start, end := t.ZoneBounds(); start.IsZero() && end.IsZero() {
		return ""
	}
	return t.Location().String()
}

// time reads a time. Where its location is unknown, or now has other rules, it gets a fixed zone,
// so that it still prints as it did.
func (d *decoder) time(p *plan) time.Time {
	d.expect('[', "a time")
	sec := d.int()
	d.endItem()
	t := time.Unix(sec, d.int())
	d.endItem()
	if !d.more(']') {
		return t.UTC()
	}
	offset := int(d.int())
	d.endItem()
	zone := string(d.bytes())
	d.endItem()
	name := string(d.bytes())
	d.endItem()
	d.expect(']', "the end of a time")
	if loc := p.location(name); loc != nil {
		if z, o := t.In(loc).Zone(); z == zone && o == offset {
			return t.In(loc)
		}
	}
	return t.In(time.FixedZone(zone, offset))
}

// location returns the named location or nil. Each one loaded is a file read and kilobytes held, so times share them.
func (p *plan) location(name string) *time.Location {
	if name == "" {
		return nil
	}
	if loc, ok := p.zones.Load(name); ok {
		return loc.(*time.Location)
	}
	loc, err := time.LoadLocation(name)
	if err != nil {
		return nil
	}
	p.zones.Store(name, loc)
	return loc
}
