package kafkajoin

import "time"

// SetPatience shortens how long something may stand still before it counts as held or stalled.
func (w *Worker) SetPatience(d time.Duration) { w.patience = d }
