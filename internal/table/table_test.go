package table

import (
	"fmt"
	"testing"
)

func TestEachTableHasItsOwnHash(t *testing.T) {
	hashes := func() string {
		var table Table[int, int]
		table.Init()
		a, b := 1, 2
		return fmt.Sprint(table.Hash(&a), table.Hash(&b))
	}
	if a, b := hashes(), hashes(); a == b {
		t.Errorf("two tables hash alike: %s", a)
	}
}
