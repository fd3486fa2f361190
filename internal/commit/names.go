package commit

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
)

// All records of one user's key begin with its name: StateKind, the join's number, and an ID. The ID is the length of
// the user's key and its bytes or, if that is over MaxPlainKey, HashedKey and its hash. docs/format.md has the rest.
const (
	StateKind   = 's'
	MaxPlainKey = 200
	HashedKey   = 0xff
)

// LooseMark follows the name in the key of a loose row. It puts that after the head and before the key's other records.
var LooseMark [12]byte

// IDLen returns the length of the ID at the start of b, or 0 if there is none.
func IDLen(b []byte) int {
	n := 1 + sha256.Size
	switch {
	case len(b) == 0:
		return 0
	case b[0] <= MaxPlainKey:
		n = 1 + int(b[0])
	case b[0] != HashedKey:
		return 0
	}
	if n > len(b) {
		return 0
	}
	return n
}

// NameLen returns the length of the name at the start of a record's key, or 0 if there is none.
func NameLen(key []byte) int {
	if len(key) == 0 || key[0] != StateKind {
		return 0
	}
	if _, n := binary.Uvarint(key[1:]); n > 0 {
		if id := IDLen(key[1+n:]); id > 0 {
			return 1 + n + id
		}
	}
	return 0
}

// PrefixLen returns the length of the part of a record's key by which a disk should filter. A head and its loose rows
// are read together, so for those it is the name, and for any other record the whole key. The keys that have one prefix
// follow each other, whatever the others are.
func PrefixLen(key []byte) int {
	n := NameLen(key)
	if n == 0 || !bytes.HasPrefix(LooseMark[:], key[n:min(n+len(LooseMark), len(key))]) {
		return len(key)
	}
	return n
}

// AppendPrefixEnd appends the first key after those whose prefix is a name.
func AppendPrefixEnd(dst, name []byte) []byte {
	return append(append(append(dst, name...), LooseMark[1:]...), 1)
}
