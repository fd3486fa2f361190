// Package commit has what the backends share.
package commit

import (
	"bytes"
	"fmt"

	"github.com/streamjoin/streamjoin/state"
)

// Check refuses records that break the contract of [state.Backend.Commit], and would break a layout.
func Check(records []state.Record) error {
	if err := CheckKeys(records); err != nil {
		return err
	}
	for i := 1; i < len(records); i++ {
		if bytes.Compare(records[i-1].Key, records[i].Key) >= 0 {
			return fmt.Errorf("key %q of record %d is repeated or out of order", records[i].Key, i)
		}
	}
	return nil
}

// CheckKeys refuses a record whose key is empty or too long. Unlike [Check], it allows any order.
func CheckKeys(records []state.Record) error {
	for i, r := range records {
		if len(r.Key) == 0 || len(r.Key) > 255 {
			return fmt.Errorf("the key of record %d has %d bytes, not 1 to 255", i, len(r.Key))
		}
	}
	return nil
}
