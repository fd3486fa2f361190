package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unsafe"
)

// encode appends the value at v in version 2. The depth is the number of values that contain it.
func (p *plan) encode(b []byte, v unsafe.Pointer, depth int) ([]byte, error) {
	if p.writers != nil {
		return p.encodeByWay(b, v, depth)
	}
	return p.encodeParts(b, v, depth)
}

func (p *plan) encodeParts(b []byte, v unsafe.Pointer, depth int) ([]byte, error) {
	if depth >= maxDepth {
		return nil, errDeep
	}
	switch p.form {
	case asBool:
		if *(*bool)(v) {
			return append(b, tagTrue), nil
		}
		return append(b, tagFalse), nil
	case asInt:
		return appendInt(b, p.intAt(v)), nil
	case asUint:
		return appendUint(b, p.bitsAt(v)), nil
	case asFloat:
		return appendFloat(b, p.floatAt(v)), nil
	case asString:
		return appendString(b, *(*string)(v)), nil
	case asTime:
		return appendTime(appendLabel(b, labelTime), *(*time.Time)(v)), nil
	case asByteArray:
		return appendString(b, unsafe.Slice((*byte)(v), p.length)), nil
	case asArray:
		return p.elem.encodeList(b, v, p.length, depth+1)
	case asStruct:
		return p.encodeStruct(b, v, depth+1)
	case asPointer:
		return p.encodePointer(b, *(*unsafe.Pointer)(v), depth)
	}
	if *(*unsafe.Pointer)(v) == nil {
		return append(b, zeroValue...), nil
	}
	switch p.form {
	case asByteSlice:
		return appendString(b, *(*[]byte)(v)), nil
	case asSlice:
		first, length := sliceAt(v)
		return p.elem.encodeList(b, first, length, depth+1)
	case asMap:
		return p.encodeMap(b, p.reflectAt(v), depth+1)
	}
	return p.encodeDynamic(b, p.reflectAt(v).Elem(), depth+1)
}

// encodePointer adds no depth for an ordinary pointer, so that the deepest value of T can be read as a *T.
func (p *plan) encodePointer(b []byte, target unsafe.Pointer, depth int) ([]byte, error) {
	switch {
	case target == nil:
		return append(b, tagEntity), nil
	case p.elem.form == asPointer:
		return p.elem.encodeList(b, target, 1, depth+1)
	}
	return p.elem.encode(b, target, depth)
}

// encodeList appends a list of values that have the plan p.
func (p *plan) encodeList(b []byte, first unsafe.Pointer, length, depth int) (_ []byte, err error) {
	b = append(b, '[')
	for i := range length {
		if b, err = p.encode(b, p.at(first, i), depth); err != nil {
			return nil, err
		}
		b = append(b, ';')
	}
	return append(b, ']'), nil
}

func (p *plan) encodeStruct(b []byte, v unsafe.Pointer, depth int) (_ []byte, err error) {
	b = append(b, '{')
	var room [96]byte
	marks := room[:0]
	for i := range p.fields {
		f := &p.fields[i]
		at := unsafe.Add(v, f.offset)
		if f.isZero(at) {
			if f.form != asPointer {
				marks = append(marks, f.mark[0], f.mark[1], f.mark[2])
			}
			continue
		}
		if b, err = f.encode(append(b, f.head...), at, depth); err != nil {
			return nil, inField(f.goName, depth, err)
		}
		b = append(b, ';')
	}
	if len(marks) > 0 && p.place == inValue {
		b = binary.AppendVarint(append(b, marksName, '=', tagString), int64(len(marks)))
		b = append(append(b, marks...), ';')
	}
	return append(b, '}'), nil
}

// inField adds a field's name to an error, unless the field is so deep that the error would be mostly names.
func inField(name string, depth int, err error) error {
	if depth > 16 || errors.Is(err, errDeep) {
		return err
	}
	return fmt.Errorf("field %s: %w", name, err)
}

func (p *plan) encodeMap(b []byte, v reflect.Value, depth int) (_ []byte, err error) {
	// An entry is the key and the value, with these before, between and after them.
	opening, before, between, after, closing := "[", "[", ";", ";];", "]"
	if p.key.form == asString && p.key.writers == nil {
		opening, before, between, after, closing = "{", "", "=", ";", "}"
	}
	key, elem := reflect.New(p.key.typ), reflect.New(p.elem.typ)
	b = append(b, opening...)
	start := len(b)
	entries := make([][]byte, 0, v.Len())
	for it := v.MapRange(); it.Next(); {
		key.Elem().SetIterKey(it)
		elem.Elem().SetIterValue(it)
		from := len(b)
		if b, err = p.key.encode(append(b, before...), key.UnsafePointer(), depth); err != nil {
			return nil, err
		}
		if b, err = p.elem.encode(append(b, between...), elem.UnsafePointer(), depth); err != nil {
			return nil, err
		}
		b = append(b, after...)
		entries = append(entries, b[from:]) // if b moves, its old array still holds the entry
	}
	if len(entries) > 1 {
		slices.SortFunc(entries, bytes.Compare)
		b = append(b[:start], slices.Concat(entries...)...)
	}
	return append(b, closing...), nil
}
