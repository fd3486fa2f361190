package cpucache

import (
	"bytes"
	"testing"
	"unsafe"
)

func TestFetchChangesNothing(t *testing.T) {
	want := bytes.Repeat([]byte("abc"), 100)
	got := bytes.Clone(want)
	for _, size := range []uintptr{1, 63, 64, 65, 300} {
		Fetch(nil, size)
		Fetch([]unsafe.Pointer{nil, unsafe.Pointer(&got[0]), unsafe.Pointer(&got[300-size])}, size)
	}
	targets := [][2]*byte{{nil, &got[7]}}
	for _, offset := range []uintptr{0, unsafe.Sizeof(&got[0])} {
		Follow([]unsafe.Pointer{unsafe.Pointer(&targets[0])}, offset)
	}
	if !bytes.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
