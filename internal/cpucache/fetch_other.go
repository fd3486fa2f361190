//go:build !(amd64 || arm64) || !gc || purego

package cpucache

import (
	"runtime"
	"unsafe"
)

// Fetch loads size bytes at each address that is not nil, and has no other effect.
// The size must be positive, and the bytes must exist.
//
// Without a prefetch instruction it reads a byte of each cache line. No read depends on another, so they still overlap.
//
//go:norace
func Fetch(addresses []unsafe.Pointer, size uintptr) {
	var sum byte
	for _, p := range addresses {
		if p == nil {
			continue
		}
		for offset := uintptr(0); offset < size; offset += LineSize {
			sum += *(*byte)(unsafe.Add(p, offset))
		}
		sum += *(*byte)(unsafe.Add(p, size-1))
	}
	runtime.KeepAlive(sum)
}

// Follow loads the first byte of the target of the pointer at an offset from each address. The pointer may be nil.
//
//go:norace
func Follow(addresses []unsafe.Pointer, offset uintptr) {
	var sum byte
	for _, p := range addresses {
		if target := *(**byte)(unsafe.Add(p, offset)); target != nil {
			sum += *target
		}
	}
	runtime.KeepAlive(sum)
}
