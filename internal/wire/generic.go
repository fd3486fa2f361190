package wire

import (
	"bytes"
	"math"
	"reflect"
	"strconv"
	"time"
	"unicode/utf8"
)

// Generic returns a stored value of any version as plain data that encoding/json can print, or an error if the bytes
// are not one whole value. It is for tools that lack the user's types.
//
// A struct, and a map with string keys in version 2, is a map[string]any; a list is a []any. A string that is not UTF-8
// is a []byte. A float that is not finite is a string, and so is a time of version 2. The result does not share data.
func Generic(data []byte) (any, error) {
	d := decoder{rest: data}
	v := d.generic(0)
	if err := d.end(reflect.TypeFor[Raw]()); err != nil {
		return nil, err
	}
	return v, nil
}

func (d *decoder) generic(depth int) any {
	if depth > 2*maxDepth { // a list of pairs takes two levels for one map
		d.failf("%w", errDeep)
	}
	switch d.next() {
	case tagEntity:
		d.skip(tagEntity)
		return nil
	case tagFalse, tagTrue:
		return d.bool()
	case tagInt:
		return d.int()
	case tagUint:
		return d.uint()
	case tagFloat:
		x := d.float()
		if math.IsNaN(x) || math.IsInf(x, 0) {
			return strconv.FormatFloat(x, 'g', -1, 64)
		}
		return x
	case tagString:
		return printable(d.bytes())
	case '<':
		return d.genericLabelled(depth)
	case '{':
		return d.genericMap(depth)
	}
	list := []any{}
	for d.expect('[', "a value"); d.more(']'); d.endItem() {
		list = append(list, d.generic(depth+1))
	}
	return list
}

func (d *decoder) genericLabelled(depth int) (v any) {
	switch label := d.nextLabel(); label {
	case labelZero:
		d.expectAll(zeroValue, "a zero value")
	case labelTime:
		d.expectLabel(label, "a time")
		v = d.time(nil).Format(time.RFC3339Nano)
	case labelDynamic:
		d.dynamicName()
		d.listOfOne(func() { v = d.generic(depth + 1) })
	case labelYSON, labelBinary, labelGob, labelText, labelCodec:
		d.expectLabel(label, "a label")
		v = printable(d.bytes())
	default:
		d.missing("a label")
	}
	return v
}

func (d *decoder) genericMap(depth int) any {
	m := map[string]any{}
	for d.expect('{', "a map"); d.more('}'); d.endItem() {
		if d.skip(marksName) {
			d.expect('=', "a field's value")
			d.bytes()
			continue
		}
		name := string(d.bytes())
		if !utf8.ValidString(name) {
			name = strconv.Quote(name)
		}
		d.expect('=', "a field's value")
		m[name] = d.generic(depth + 1)
	}
	return m
}

func printable(b []byte) any {
	if utf8.Valid(b) {
		return string(b)
	}
	return bytes.Clone(b)
}
