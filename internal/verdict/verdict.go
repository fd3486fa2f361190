// Package verdict declares what can become of an event. Package join exports it, and says what each verdict means.
package verdict

import "fmt"

// A Verdict is what became of an event. The zero Verdict comes only with an error.
type Verdict uint8

// The verdicts.
const (
	Accepted Verdict = iota + 1
	Late
	Future
	Outside
	Overflow
)

// String returns the verdict's name in lower case.
func (v Verdict) String() string {
	if v < Accepted || v > Overflow {
		return fmt.Sprintf("Verdict(%d)", uint8(v))
	}
	return [...]string{"accepted", "late", "future", "outside", "overflow"}[v-Accepted]
}
