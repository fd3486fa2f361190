package flowjoin_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/flowjoin"
	"github.com/streamjoin/streamjoin/state/codec"
	"github.com/streamjoin/streamjoin/window"
)

// foldInto reads a version's golden blob of a fold into text with the accumulator *A, and returns that as JSON.
// It is a pointer so that all the instances share their compiled code.
func foldInto[A any](version string, options ...codec.Option) (string, error) {
	skip := func(**A, note) {}
	rule := join.Fold(skip, skip, func(_ join.At[key], acc *A) (text, bool) { return text{string(must(json.Marshal(acc)))}, true })
	rule = rule.Anchor(func(key) window.Time { return window.Unix(100) })
	j := join.Must(join.New(deadline, rule, &join.Options{Codecs: codec.NewSet(options...)}))
	blob := must(os.ReadFile(golden{name: "deadline-fold"}.path(version)))
	return resume(must(newFunction(internal, flowjoin.Fixed(j))), internal, blob)
}

func TestChangedTypes(t *testing.T) {
	type grown struct {
		Added   *int
		Renamed *string `yson:"text"`
	}
	type lost struct{ Text string }
	type retyped struct {
		Text []byte `yson:"text"`
	}
	for _, version := range []string{"v1", "v2"} {
		same(t, must(foldInto[grown](version)), `{"Added":null,"Renamed":"abcXY"}`)
		same(t, must(foldInto[lost](version, codec.Dropped[lost]("text"))), `{"Text":""}`)

		_, err := foldInto[lost](version)
		refused(t, err, "removed, renamed or given another type")
		refused(t, err, "codec.Dropped")
		_, err = foldInto[retyped](version)
		refused(t, err, "removed, renamed or given another type")

		// To drop one field is not to give up another.
		_, err = foldInto[lost](version, codec.Dropped[lost]("other"))
		refused(t, err, "field")
		_, err = foldInto[retyped](version, codec.Dropped[retyped]("other"))
		refused(t, err, "type")
	}
	_, err := foldInto[retyped]("v2")
	refused(t, err, "retyped.text was stored with another type and is now slice")
}
