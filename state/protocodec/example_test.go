package protocodec_test

import (
	"fmt"
	"log"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state/codec"
	"github.com/streamjoin/streamjoin/state/protocodec"
	"github.com/streamjoin/streamjoin/window"
)

// With one option, messages can be stored as rows and as fields, in checkpoints and in Flow's state.
func ExampleMessages() {
	type Order struct {
		ID     string
		Placed *timestamppb.Timestamp
	}
	unpaid := join.Anti[*timestamppb.Timestamp](func(_ join.At[string], order Order) string { return order.ID })

	options := &join.Options{Codecs: codec.NewSet(protocodec.Messages())}
	j, err := join.New(window.Interval{Upper: time.Hour}, unpaid, options)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(j.CheckTypes())
	// Output: <nil>
}
