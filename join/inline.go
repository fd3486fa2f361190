package join

import "github.com/streamjoin/streamjoin/window"

// A join's generic code is compiled in the user's package. The compiler can inline a small function of an internal package
// there only if this package has inlined it first, and so passes its body on. Making one join of each kind here sees to that.
// The linker drops the function, as nothing calls it.
//
//nolint:unused // It exists for its effect on the compiler.
func instantiate() {
	_ = NewRunner(Must(New(window.Interval{}, Inner[int, int, int, int](nil), nil)), nil)
	_ = NewRunner(Must(New(window.Interval{}, Fold[int, int, int, int, int](nil, nil, nil), nil)), nil)
}
