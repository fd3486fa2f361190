// Package endtoend tests users' types through the public API: in checkpoints, and in Flow's state on its test double.
//
// It is a package of its own because each combination of a join's types is slow to compile. For the same reason the
// types under test are accumulators behind a pointer, as the compiler gives all pointer types the same code.
package endtoend
