package wire

import (
	"reflect"
	"time"
	"unsafe"
)

// encodeForHash appends a key as version 1 stored it. A part that version 1 refused is written in the same spirit.
// The bytes are never read back, so nothing is verified.
func (p *plan) encodeForHash(b []byte, v unsafe.Pointer) (_ []byte, err error) {
	if w := p.hashWay(); w != nil {
		if isZero(p.reflectAt(v)) {
			return append(b, tagEntity), nil
		}
		data, err := p.write(w, reflect.NewAt(p.typ, v))
		return appendString(b, data), err
	}
	switch {
	case p.form == asTime:
		return appendTime(b, *(*time.Time)(v)), nil
	case p.form == asStruct:
		b = append(b, '{')
		for i := 0; i < len(p.fields) && err == nil; i++ {
			f := &p.fields[i]
			if at := unsafe.Add(v, f.offset); !f.isZeroForHash(at) {
				b, err = f.encodeForHash(append(b, f.head...), at)
				b = append(b, ';')
			}
		}
		return append(b, '}'), err
	case p.form != asArray && p.form != asByteArray:
		return p.encodeParts(b, v, 0)
	case p.elem.typ.Kind() == reflect.Uint8 && p.elem.hashWay() == nil:
		return appendString(b, unsafe.Slice((*byte)(v), p.length)), nil
	}
	b = append(b, '[')
	for i := 0; i < p.length && err == nil; i++ {
		b, err = p.elem.encodeForHash(b, p.elem.at(v, i))
		b = append(b, ';')
	}
	return append(b, ']'), err
}

// hashWay returns the way through which a key is hashed, or nil if it is hashed by its parts.
func (p *plan) hashWay() *way {
	if w := p.methodOfVersion1(); w != nil || p.readsParts {
		return w
	}
	return p.writers[0]
}

// isZeroForHash reports whether version 1 left the value out of its struct.
func (p *plan) isZeroForHash(v unsafe.Pointer) bool {
	if p.form == asStruct || p.form == asArray {
		return isZero(p.reflectAt(v))
	}
	return p.isZero(v)
}
