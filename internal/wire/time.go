package wire

import (
	"reflect"
	"sync"
	"time"
)

// isTime reports whether t is time.Time, or is defined as it.
func isTime(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[time.Time]())
}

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
func (d *decoder) time(zones *zoneCache) time.Time {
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
	if loc := zones.load(name); loc != nil {
		if z, o := t.In(loc).Zone(); z == zone && o == offset {
			return t.In(loc)
		}
	}
	return t.In(time.FixedZone(zone, offset))
}

// A zoneCache holds the locations that one Type has looked up. Each look-up reads a file and each location takes
// kilobytes, so times share them.
type zoneCache struct {
	mu     sync.Mutex
	byName map[string]*time.Location // nil for a name that is unknown here
}

// maxZones is more than the locations that exist. It keeps made-up names from filling the cache.
const maxZones = 2000

// load returns the named location, or nil if it is unknown or c is nil.
func (c *zoneCache) load(name string) *time.Location {
	if c == nil || name == "" {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if loc, ok := c.byName[name]; ok {
		return loc
	}
	loc, _ := time.LoadLocation(name) // the caller falls back on a fixed zone
	if c.byName == nil {
		c.byName = map[string]*time.Location{}
	}
	if len(c.byName) < maxZones {
		c.byName[name] = loc
	}
	return loc
}
