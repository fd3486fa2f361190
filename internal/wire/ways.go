package wire

import (
	"encoding"
	"encoding/binary"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"

	"go.ytsaurus.tech/yt/go/yson"

	"github.com/streamjoin/streamjoin/internal/wire/custom"
)

const bothMethods = "MarshalBinary and UnmarshalBinary methods"

// A way is a pair of functions that turn a value into bytes and back. They take a pointer to the value.
type way struct {
	label          byte
	writer, reader string // their names in errors; a description also has the writer's
	marshal        func(any) ([]byte, error)
	unmarshal      func(any, []byte) error

	// For methods: the type needs one interface of each list.
	writers, readers []reflect.Type

	// For codecs: see custom.Codec.
	equal     func(a, b any) bool
	takesZero bool
}

type (
	gobEncoder interface{ GobEncode() ([]byte, error) }
	gobDecoder interface{ GobDecode([]byte) error }
)

// methodWays is in order of preference.
var methodWays = []*way{{
	label: labelYSON, writer: "MarshalYSON", reader: "UnmarshalYSON",
	writers: []reflect.Type{reflect.TypeFor[yson.Marshaler](), reflect.TypeFor[yson.StreamMarshaler]()},
	readers: []reflect.Type{reflect.TypeFor[yson.Unmarshaler](), reflect.TypeFor[yson.StreamUnmarshaler]()},
	marshal: func(v any) ([]byte, error) {
		b, err := yson.MarshalFormat(v, yson.FormatBinary)
		if err != nil {
			return nil, err
		}
		return b, yson.Valid(b)
	},
	unmarshal: func(v any, b []byte) error {
		// A method may assume valid input. This also bounds its depth.
		if err := yson.Valid(b); err != nil {
			return err
		}
		return yson.Unmarshal(b, v)
	},
}, {
	label: labelBinary, writer: "MarshalBinary", reader: "UnmarshalBinary",
	writers:   []reflect.Type{reflect.TypeFor[encoding.BinaryMarshaler]()},
	readers:   []reflect.Type{reflect.TypeFor[encoding.BinaryUnmarshaler]()},
	marshal:   func(v any) ([]byte, error) { return v.(encoding.BinaryMarshaler).MarshalBinary() },
	unmarshal: func(v any, b []byte) error { return v.(encoding.BinaryUnmarshaler).UnmarshalBinary(b) },
}, {
	// This comes before text, which loses the precision of a big.Float.
	label: labelGob, writer: "GobEncode", reader: "GobDecode",
	writers:   []reflect.Type{reflect.TypeFor[gobEncoder]()},
	readers:   []reflect.Type{reflect.TypeFor[gobDecoder]()},
	marshal:   func(v any) ([]byte, error) { return v.(gobEncoder).GobEncode() },
	unmarshal: func(v any, b []byte) error { return v.(gobDecoder).GobDecode(b) },
}, {
	label: labelText, writer: "MarshalText", reader: "UnmarshalText",
	writers:   []reflect.Type{reflect.TypeFor[encoding.TextMarshaler]()},
	readers:   []reflect.Type{reflect.TypeFor[encoding.TextUnmarshaler]()},
	marshal:   func(v any) ([]byte, error) { return v.(encoding.TextMarshaler).MarshalText() },
	unmarshal: func(v any, b []byte) error { return v.(encoding.TextUnmarshaler).UnmarshalText(b) },
}}

// methodsOf returns the ways in which t can marshal itself, and advice for the case that it needs one and has none.
func methodsOf(t reflect.Type) (ways []*way, advice string) {
	advice = fmt.Sprintf("give %v %s", t, bothMethods)
	for _, w := range methodWays {
		writes, reads := has(t, w.writers), has(t, w.readers)
		switch from := embedded(t, slices.Concat(w.writers, w.readers)); {
		case from != "":
			// Promoted methods would drop the other fields, and reflect cannot tell them from t's own.
			advice = fmt.Sprintf("give the embedded field %s a name and %v its own %s", from, t, bothMethods)
		case writes && reads:
			ways = append(ways, w)
		case writes != reads:
			advice = fmt.Sprintf("give %v both %s and %s: it has only one", t, w.writer, w.reader)
		}
	}
	return ways, advice + "; if the type is not yours, give it a codec with codec.For"
}

func has(t reflect.Type, anyOf []reflect.Type) bool {
	return slices.ContainsFunc(anyOf, reflect.PointerTo(t).Implements)
}

// embedded returns the name of a field that t embeds and that has one of the interfaces, or "".
func embedded(t reflect.Type, anyOf []reflect.Type) string {
	if t.Kind() != reflect.Struct {
		return ""
	}
	for f := range t.Fields() {
		if f.Anonymous && (has(f.Type, anyOf) || slices.ContainsFunc(anyOf, f.Type.Implements)) {
			return f.Name
		}
	}
	return ""
}

// method returns the methods of p's type that have the label, or nil.
func (p *plan) method(label byte) *way {
	for _, w := range p.methods {
		if w.label == label {
			return w
		}
	}
	return nil
}

// codecOf returns the codec of t, or nil.
func (b *planner) codecOf(t reflect.Type) *way {
	c := b.Codecs[t]
	for i := 0; c == nil && i < len(b.Families); i++ {
		c = b.Families[i](t)
	}
	if c == nil && t == reflect.TypeFor[url.Userinfo]() {
		c = &custom.Codec{Name: "url.Userinfo", Encode: encodeUserinfo, Decode: decodeUserinfo}
	}
	if c == nil {
		return nil
	}
	name := "codec " + c.Name
	return &way{label: labelCodec, writer: name, reader: name,
		marshal: c.Encode, unmarshal: c.Decode, equal: c.Equal, takesZero: c.TakesZero}
}

// encodeUserinfo stores the one part of a url.URL that is unexported, so that a URL is stored by its parts.
// Its own methods print and parse it, which changes some URLs and fails on others.
func encodeUserinfo(v any) ([]byte, error) {
	user := v.(*url.Userinfo)
	b := append(binary.AppendUvarint(nil, uint64(len(user.Username()))), user.Username()...)
	if password, ok := user.Password(); ok {
		b = append(append(b, ':'), password...)
	}
	return b, nil
}

func decodeUserinfo(v any, data []byte) error {
	length, n := binary.Uvarint(data)
	if n <= 0 || length > uint64(len(data)-n) {
		return errors.New("the name is cut")
	}
	name, rest := string(data[n:][:length]), data[n:][length:]
	if len(rest) == 0 {
		*v.(*url.Userinfo) = *url.User(name)
	} else {
		*v.(*url.Userinfo) = *url.UserPassword(name, string(rest[1:]))
	}
	return nil
}
