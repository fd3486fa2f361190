package kafkajoin

import (
	"reflect"
	"strings"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/internal/wire"
)

// A RecordKeyer is a join's key that says which record key its producers use. A key's task follows from that as a
// partition does under Kafka's default partitioner, so the events of such producers need no forwarding. A key that is
// a string needs no method. Equal keys must give equal strings, and the method must never change while there is state.
type RecordKeyer interface{ RecordKey() string }

// A router says which task owns a key. It is for one goroutine.
type router struct {
	// method says how a key's bytes are found. It is stored, because keys would move if it changed.
	method  string
	bytes   func(dst []byte, key unsafe.Pointer) ([]byte, error)
	murmur2 kgo.TopicPartitioner
	record  kgo.Record
}

func newRouter(typ reflect.Type, stored *wire.Type) *router {
	o := &router{murmur2: kgo.StickyKeyPartitioner(nil).ForTopic(""), record: kgo.Record{Key: []byte{}}}
	switch {
	case reflect.PointerTo(typ).Implements(reflect.TypeFor[RecordKeyer]()):
		o.method, o.bytes = "RecordKey", func(dst []byte, key unsafe.Pointer) ([]byte, error) {
			return append(dst, reflect.NewAt(typ, key).Interface().(RecordKeyer).RecordKey()...), nil
		}
	case typ.Kind() == reflect.String:
		o.method, o.bytes = "string", func(dst []byte, key unsafe.Pointer) ([]byte, error) {
			return append(dst, *(*string)(key)...), nil
		}
	default:
		o.method = strings.Join(append([]string{"encoding"}, stored.HashMethods()...), ", ")
		o.bytes = stored.AppendForHash
	}
	return o
}

// of returns the owner of a key, among so many tasks.
func (o *router) of(key unsafe.Pointer, tasks int32) (owner int32, err error) {
	o.record.Key, err = o.bytes(o.record.Key[:0], key)
	return int32(o.murmur2.Partition(&o.record, int(tasks))), err
}
