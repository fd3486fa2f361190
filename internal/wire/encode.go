package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
)

// encode appends v, which is addressable.
func (p *plan) encode(b []byte, v reflect.Value, depth int) (_ []byte, err error) {
	if depth++; depth > maxDepth {
		return nil, errDeep
	}
	if p.nilable && isZero(v) {
		return append(b, tagEntity), nil
	}
	switch p.form {
	case asBool:
		if v.Bool() {
			return append(b, tagTrue), nil
		}
		b = append(b, tagFalse)
	case asInt:
		b = appendInt(b, v.Int())
	case asUint:
		b = binary.AppendUvarint(append(b, tagUint), v.Uint())
	case asFloat:
		b = binary.LittleEndian.AppendUint64(append(b, tagFloat), math.Float64bits(v.Float()))
	case asString:
		b = appendString(b, v.String())
	case asBytes:
		b = appendString(b, v.Bytes())
	case asTime:
		b = appendTime(b, *timeIn(v))
	case asSelf:
		own, err := p.methods.marshal(v.Addr().Interface())
		if err != nil {
			return nil, fmt.Errorf("%v.Marshal%s: %w", p.typ, p.methods.name, err)
		}
		b = appendString(b, own)
	case asPointer:
		if !p.elem.nilable {
			return p.elem.encode(b, v.Elem(), depth)
		}
		b, err = p.elem.item(append(b, '['), v.Elem(), depth)
		b = append(b, ']')
	case asList:
		b = append(b, '[')
		for i := 0; i < v.Len() && err == nil; i++ {
			b, err = p.elem.item(b, v.Index(i), depth)
		}
		b = append(b, ']')
	case asMap:
		return p.encodeMap(b, v, depth)
	case asStruct:
		b = append(b, '{')
		for i := 0; i < len(p.fields) && err == nil; i++ {
			f := &p.fields[i]
			if v := f.of(v); !isZero(v) {
				b, err = f.item(append(appendString(b, f.name), '='), v, depth)
			}
		}
		b = append(b, '}')
	}
	return b, err
}

// item appends v as an item of a list or a map.
func (p *plan) item(b []byte, v reflect.Value, depth int) ([]byte, error) {
	b, err := p.encode(b, v, depth)
	return append(b, ';'), err
}

func (p *plan) encodeMap(b []byte, v reflect.Value, depth int) ([]byte, error) {
	key, elem := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
	start := len(b)
	var pairs [][]byte
	for it := v.MapRange(); it.Next(); {
		key.SetIterKey(it)
		elem.SetIterValue(it)
		from := len(b)
		var err error
		if b, err = p.key.item(append(b, '['), key, depth); err != nil {
			return nil, err
		}
		if b, err = p.elem.item(b, elem, depth); err != nil {
			return nil, err
		}
		b = append(b, ']', ';')
		pairs = append(pairs, b[from:]) // if b moves, its old array still holds the pair
	}
	slices.SortFunc(pairs, bytes.Compare)
	sorted := slices.Concat(pairs...)
	return append(append(append(b[:start], '['), sorted...), ']'), nil
}

func appendInt(b []byte, n int64) []byte { return binary.AppendVarint(append(b, tagInt), n) }

func appendString[S string | []byte](b []byte, s S) []byte {
	return append(binary.AppendVarint(append(b, tagString), int64(len(s))), s...)
}

// isZero is v.IsZero, but for -0, which that takes for zero.
func isZero(v reflect.Value) bool {
	if !v.IsZero() {
		return false
	}
	switch v.Kind() {
	case reflect.Float32, reflect.Float64:
		return !math.Signbit(v.Float())
	case reflect.Array:
		for i := range v.Len() {
			if !isZero(v.Index(i)) {
				return false
			}
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if !isZero(v.Field(i)) {
				return false
			}
		}
	}
	return true
}
