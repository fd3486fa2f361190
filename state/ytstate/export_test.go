package ytstate

import "time"

// Shrink lowers the limits, so that a few small records take every path that millions do.
func (b *Backend) Shrink(partBytes, batchRows, batchBytes, pageRows int) {
	b.limits = limits{partBytes, batchRows, batchBytes, pageRows}
}

// SetPatience lowers the time for which the backend tries again.
func (b *Backend) SetPatience(budget, firstContact time.Duration) {
	b.patience.budget, b.patience.firstContact = budget, firstContact
}

// ScalePace divides the pacer's interval and burst by these numbers.
func (b *Backend) ScalePace(interval, burst int) {
	b.pacer.interval /= time.Duration(interval)
	b.pacer.burst /= burst
}
