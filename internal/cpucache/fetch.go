//go:build (amd64 || arm64) && gc && !purego

package cpucache

import "unsafe"

// Fetch starts to load size bytes at each address that is not nil. It does not wait, and has no other effect.
// The size must be positive, and the bytes must exist.
//
// It is in assembly, as Go has no other way to name the prefetch instruction.
//
//go:noescape
func Fetch(addresses []unsafe.Pointer, size uintptr)

// Follow starts to load the target of the pointer at an offset from each address. The pointer may be nil.
//
//go:noescape
func Follow(addresses []unsafe.Pointer, offset uintptr)
