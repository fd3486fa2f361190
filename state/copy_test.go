package state_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"strings"
	"testing"

	"github.com/streamjoin/streamjoin/internal/testutil/memback"
	"github.com/streamjoin/streamjoin/state"
)

// The backends may be of any two kinds, such as a file of boltstate and a directory of pebblestate.
func ExampleCopy() {
	ctx := context.Background()
	var src, dst state.Backend = &memback.Backend{Data: map[string][]byte{"offset": []byte("100")}}, new(memback.Backend)
	if err := state.Copy(ctx, dst, src); err != nil {
		log.Fatal(err)
	}
	err := dst.Load(ctx, func(r state.Record) error {
		fmt.Printf("%s %s\n", r.Key, r.Value)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: offset 100
}

// fourMegabytes is more than Copy stages at a time.
func fourMegabytes() *memback.Backend {
	src := &memback.Backend{Data: map[string][]byte{}}
	for n := range 400 {
		src.Data[fmt.Sprint(n)] = bytes.Repeat([]byte{byte(n)}, 10_000)
	}
	return src
}

func TestCopyStreamsToADisk(t *testing.T) {
	src, dst, stages := fourMegabytes(), memback.NewDisk(1), 0
	dst.Hook = func(method string) error {
		if method == "Stage" {
			stages++
		}
		return nil
	}
	if err := state.Copy(t.Context(), dst, src); err != nil || stages < 4 || !maps.EqualFunc(dst.Data, src.Data, bytes.Equal) {
		t.Errorf("error %v, and %d of %d records in %d stages", err, len(dst.Data), len(src.Data), stages)
	}
}

func TestFailedCopyLeavesNothingAndCanBeRepeated(t *testing.T) {
	src := fourMegabytes()
	for _, dst := range []*memback.Disk{
		{Hook: memback.FailAt(3, "Stage")}, {Hook: memback.FailAt(1, "Freeze")}, {Backend: memback.Backend{Fail: memback.Before}},
	} {
		if err := state.Copy(t.Context(), dst, src); !errors.Is(err, memback.ErrInjected) || len(dst.Working()) > 0 {
			t.Errorf("error %v and %d records, want the injected error and none", err, len(dst.Working()))
		}
		if err := state.Copy(t.Context(), dst, src); err != nil || len(dst.Data) != len(src.Data) {
			t.Errorf("the second time: error %v and %d records", err, len(dst.Data))
		}
	}
}

func TestCopyRefuses(t *testing.T) {
	dst := &memback.Backend{Data: map[string][]byte{"mine": {1}}}
	if err := state.Copy(t.Context(), dst, fourMegabytes()); err == nil || !strings.Contains(err.Error(), "not empty") || len(dst.Data) != 1 {
		t.Errorf("error %v and %d records, want a refusal and 1", err, len(dst.Data))
	}
	if err := state.Copy(t.Context(), dst, nil); err == nil || !strings.Contains(err.Error(), "nil") {
		t.Errorf("a nil source gave %v", err)
	}
}
