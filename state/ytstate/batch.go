package ytstate

import (
	"encoding/binary"
	"iter"

	"github.com/streamjoin/streamjoin/state"
)

// A batch is as many changes to rows of data as one transaction takes, in the form that the log keeps.
// A change is four uvarints (the part, the whole value's size, the lengths of the key and of this part of
// the value), then the key and that part. If the part has no bytes, the row is deleted.
type batch []byte

// split yields the records as one or more batches, and with each whether it is the last. All batches share
// one buffer, so that a large commit is not held in memory a second time.
func (b *Backend) split(records []state.Record) iter.Seq2[batch, bool] {
	return func(yield func(batch, bool) bool) {
		var current batch
		rows := 0
		for _, r := range records {
			// Until the commit is known to have happened, the value may have its old length or its new one.
			parts := max(b.countParts(r.Value), b.parts[string(r.Key)], 1)
			b.setParts(r.Key, parts)
			rest := r.Value
			for part := range parts {
				if rows == b.limits.batchRows || len(current) >= b.limits.batchBytes {
					if !yield(current, false) {
						return
					}
					current, rows = current[:0], 0
				}
				n := min(len(rest), b.limits.partBytes)
				current, rest = current.add(r.Key, part, len(r.Value), rest[:n]), rest[n:]
				rows++
			}
		}
		yield(current, true)
	}
}

func (b *Backend) countParts(value []byte) int {
	return (len(value) + b.limits.partBytes - 1) / b.limits.partBytes
}

func (b *Backend) setParts(key []byte, n int) {
	if n > 1 {
		b.parts[string(key)] = n
	} else if b.parts[string(key)] > 0 {
		delete(b.parts, string(key))
	}
}

func (b batch) add(key []byte, part, size int, value []byte) batch {
	for _, n := range [...]int{part, size, len(key), len(value)} {
		b = binary.AppendUvarint(b, uint64(n))
	}
	return append(append(b, key...), value...)
}

// decode returns the batch's changes, in order.
func (b batch) decode() ([]row, error) {
	var changes []row
	text := string(b) // The rows share this one copy.
	for at := 0; at < len(b); {
		var fields [4]uint64
		for i := range fields {
			v, n := binary.Uvarint(b[at:])
			if n <= 0 {
				return nil, corrupt("a batch of the log is cut")
			}
			fields[i], at = v, at+n
		}
		part, size, keyLen, valueLen := fields[0], fields[1], fields[2], fields[3]
		if left := uint64(len(b) - at); keyLen > left || valueLen > left-keyLen {
			return nil, corrupt("a batch of the log is cut")
		}
		key, value := text[at:][:keyLen], text[at+int(keyLen):][:valueLen]
		changes = append(changes, row{id{dataArea, key, int64(part)}, int64(size), value})
		at += len(key) + len(value)
	}
	return changes, nil
}

// decodeLogRow returns the changes in a row of the log. A nil row is one that was not found.
func decodeLogRow(r *row, part int64) ([]row, error) {
	if r == nil || r.Size != int64(len(r.Value)) {
		return nil, corrupt("batch %d of the log is missing or cut", part)
	}
	return batch(r.Value).decode()
}
