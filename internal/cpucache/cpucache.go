// Package cpucache asks the processor to start loading memory that will be needed soon.
//
// A join with many keys spends most of its time waiting for memory. Asked for many addresses in a row, the
// processor loads them side by side, and the waits overlap.
package cpucache

// LineSize is the number of bytes that most processors load at once.
const LineSize = 64
