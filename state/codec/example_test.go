package codec_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/state/codec"
	"github.com/streamjoin/streamjoin/window"
)

// run is one life of a program that reports unpaid orders. Given orders, it commits them to the backend.
// Given none, it prints those that it has restored.
func run[Order any](backend state.Backend, codecs *codec.Set, orders ...*Order) error {
	ctx := context.Background()
	unpaid := join.Anti[struct{}](func(_ join.At[string], order *Order) string { return fmt.Sprintf("%+v", *order) })
	j, err := join.New(window.Interval{Upper: time.Hour}, unpaid, &join.Options{Codecs: codecs})
	if err != nil {
		return err
	}
	r := join.NewRunner(j, func(_ context.Context, _ join.At[string], order string) error {
		_, err := fmt.Println("unpaid:", order)
		return err
	})
	checkpointer, err := join.Restore(ctx, backend, new(int), r)
	if err != nil {
		return err
	}
	if len(orders) == 0 {
		return r.Drain(ctx)
	}
	for _, order := range orders {
		if _, err := r.Left(ctx, "o1", window.Unix(0), order); err != nil {
			return err
		}
	}
	return checkpointer.Commit(ctx, 0)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A Currency stands for a type from another package, with an unexported field and no marshalling methods.
type Currency struct{ code string }

func ParseCurrency(code string) (Currency, error) { return Currency{code}, nil }
func (c Currency) String() string                 { return c.code }

// A codec stores a type that is not yours.
func ExampleFor() {
	type Order struct{ Currency Currency }
	codecs := codec.NewSet(codec.For("currency",
		func(c Currency) ([]byte, error) { return []byte(c.String()), nil },
		func(data []byte) (Currency, error) { return ParseCurrency(string(data)) },
	))

	backend := new(memback.Backend) // it stands for a file or a table
	check(run(backend, codecs, &Order{Currency{"EUR"}}))
	check(run[Order](backend, codecs))
	// Output: unpaid: {Currency:EUR}
}

// A field may go once you say that its values can be lost. A wider number needs no option.
func ExampleDropped() {
	type OldOrder struct {
		Cents int32
		Note  string
	}
	backend := new(memback.Backend)
	check(run(backend, nil, &OldOrder{1999, "a gift"}))

	type Order struct{ Cents int64 }
	fmt.Println("refused:", run[Order](backend, nil) != nil)
	check(run[Order](backend, codec.NewSet(codec.Dropped[Order]("Note"))))
	// Output:
	// refused: true
	// unpaid: {Cents:1999}
}

// An interface may hold your own types once they have names.
func ExampleDynamic() {
	type Card struct{ Last4 string }
	type Order struct{ Method any }
	codecs := codec.NewSet(codec.Dynamic[Card]("card"))

	backend := new(memback.Backend)
	check(run(backend, codecs, &Order{Card{"4242"}}, &Order{"cash"}))
	check(run[Order](backend, codecs))
	// Output:
	// unpaid: {Method:{Last4:4242}}
	// unpaid: {Method:cash}
}

// A Name stores itself, and leaves out a field that it can work out again.
type Name struct{ text, lower string }

func (n Name) MarshalText() ([]byte, error)     { return []byte(n.text), nil }
func (n *Name) UnmarshalText(data []byte) error { n.text = string(data); return nil }

// A commit fails if a value would come back changed, until you say that the difference does not matter.
func ExampleEqual() {
	name := &Name{"Ada", strings.ToLower("Ada")}
	backend := new(memback.Backend)
	fmt.Println("refused:", run(backend, nil, name) != nil)

	codecs := codec.NewSet(codec.Equal(func(a, b Name) bool { return a.text == b.text }))
	check(run(backend, codecs, name))
	check(run[Name](backend, codecs))
	// Output:
	// refused: true
	// unpaid: {text:Ada lower:}
}

// A Customer is what the type Name is called in a later release of the program.
type Customer struct{ text string }

func (c Customer) MarshalText() ([]byte, error)     { return []byte(c.text), nil }
func (c *Customer) UnmarshalText(data []byte) error { c.text = string(data); return nil }

// One type's bytes are given to the methods of another only if you say that it is the same type.
func ExampleRenamed() {
	backend := new(memback.Backend)
	check(run(backend, nil, &Name{text: "Ada"}))

	fmt.Println("refused:", run[Customer](backend, nil) != nil)
	check(run[Customer](backend, codec.NewSet(
		codec.Renamed[Customer]("github.com/streamjoin/streamjoin/state/codec_test.Name"),
	)))
	// Output:
	// refused: true
	// unpaid: {text:Ada}
}
