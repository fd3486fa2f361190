package checkpoint

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/streamjoin/streamjoin/internal/commit"
	"github.com/streamjoin/streamjoin/internal/timeline"
	"github.com/streamjoin/streamjoin/internal/wire"
	"github.com/streamjoin/streamjoin/state"
	"github.com/streamjoin/streamjoin/window"
)

// A Head is the first page of a user's key. From version 2 on it is the turn, the key's bytes if its
// name has only their hash, and the state.
type Head struct {
	Turn
	Key   []byte
	State []byte
}

// BeginHead writes the part of a head that comes before the state.
func BeginHead(w *wire.Writer, name Name, key []byte, turn Turn) {
	w.Uint(turn.Birth)
	w.Int(int64(turn.Due))
	if _, plain := name.PlainKey(); !plain {
		w.Bytes(key)
	}
}

// ParseHead reads a head. It keeps the name and the data.
func ParseHead(name Name, data []byte) (Head, error) {
	r := wire.Reader{Buf: data}
	h := Head{Turn: Turn{Birth: r.Uint(), Due: window.Time(r.Int())}}
	key, plain := name.PlainKey()
	if !plain {
		key = r.Bytes()
	}
	if r.Err != nil || h.Birth == 0 {
		return h, damaged(name)
	}
	h.Key, h.State = key, r.Buf
	return h, nil
}

// A StoredKey is all the records of one user's key. It is valid only during the call that it is given to.
type StoredKey struct {
	Head
	Version int          // of the key's and the state's bytes
	Layouts wire.Layouts // under version 1, how the key and its rows were written; Restore sets it
	Join    uint64
	Name    Name // under version 1, the key of its only record
	Records int  // of the head; if there is none, the Head has only the Key
	Bytes   int  // of all records, less the keys of loose rows, which say nothing of how much a key holds
	Loose   []LooseRow
	// Pages are the other pages, unless the Scanner skips them. Reading one takes it out.
	Pages map[uint64]*Page
}

// A Page is a page of a key, put together from its records.
type Page struct {
	Data    []byte
	Records int
}

// TakePage returns a page, and takes it out of k. So none is read twice, and those that are left belong to nothing.
func (k *StoredKey) TakePage(number uint64) (data []byte, records int, err error) {
	p := k.Pages[number]
	if p == nil {
		return nil, 0, fmt.Errorf("it is missing: %w", wire.ErrCorrupt)
	}
	delete(k.Pages, number)
	return p.Data, p.Records, nil
}

// Import returns a store from which a state reads all of k's pages as it is decoded, and which it then forgets.
func (k *StoredKey) Import() timeline.Store { return importer{k: k} }

type importer struct {
	timeline.Store // its other methods are never called
	k              *StoredKey
}

func (importer) Mode() timeline.Mode                     { return timeline.Import }
func (i importer) Read(page uint64) ([]byte, int, error) { return i.k.TakePage(page) }

// A Scanner takes a checkpoint's records in ascending order, checks each, and calls its functions for what they hold.
type Scanner struct {
	// Manifest is set once it has been read. If it is set beforehand, the records may be any range of whole keys.
	Manifest *Manifest
	// SkipPages leaves StoredKey.Pages empty, so that a large key need not fit in memory.
	SkipPages bool
	// SkipData lists the pages without their bytes, which is enough to delete them.
	SkipData bool

	OnManifest func(*Manifest) error
	OnKey      func(*StoredKey) error
	OnTimer    func(Timers, Turn, Name) error

	key             StoredKey
	head            []byte // of the key or, before that, the manifest
	timer           Name
	page            uint64 // the one being read
	pieces          int    // of it so far
	more            bool   // another must follow
	manifestRecords int
}

// Visit takes the next record.
func (s *Scanner) Visit(rec state.Record) error {
	switch {
	case len(rec.Key) == 0:
		return damaged(rec.Key)
	case s.Manifest == nil:
		return s.visitManifest(rec)
	case rec.Key[0] == oldStateKind && s.Manifest.Version == 1:
		return s.visitV1(rec)
	case rec.Key[0] == stateKind && s.Manifest.Version > 1:
		return s.visitState(rec)
	case rec.Key[0] != timerKind || s.Manifest.Version == 1:
		return damaged(rec.Key)
	}
	timers, turn, err := parseTimer(rec, &s.timer)
	if err == nil {
		err = s.End()
	}
	if err != nil || s.OnTimer == nil {
		return err
	}
	return s.OnTimer(timers, turn, s.timer)
}

func (s *Scanner) visitManifest(rec state.Record) error {
	if !bytes.Equal(rec.Key, appendPieceKey(nil, []byte{manifestKind}, 0, s.manifestRecords)) {
		return fmt.Errorf("there is no manifest: this is no checkpoint, or %w", wire.ErrCorrupt)
	}
	value, err := checked(rec)
	if err != nil {
		return fmt.Errorf("manifest: %w", wire.ErrCorrupt)
	}
	s.more = false
	if s.manifestRecords > 0 || value[0] > 1 { // version 1 has one record, with no byte that says so
		value, s.more = value[:len(value)-1], value[len(value)-1] != 0
	}
	s.head = append(s.head, value...)
	s.manifestRecords++
	if s.more {
		return nil
	}
	s.Manifest, err = parseManifest(s.head)
	s.head = nil
	if err != nil || s.OnManifest == nil {
		return err
	}
	return s.OnManifest(s.Manifest)
}

// visitV1 reads a record whose key is the Runner's number and the key's birth, and whose value is the key and its
// state.
func (s *Scanner) visitV1(rec state.Record) error {
	value, err := checked(rec)
	r := wire.Reader{Buf: value, Err: err}
	key := r.Bytes()
	if r.Err != nil || len(rec.Key) != 1+2+8 || binary.BigEndian.Uint64(rec.Key[3:]) == 0 {
		return damaged(rec.Key)
	}
	return s.OnKey(&StoredKey{
		Head:    Head{Turn: Turn{Birth: binary.BigEndian.Uint64(rec.Key[3:])}, Key: key, State: r.Buf},
		Version: 1, Join: uint64(binary.BigEndian.Uint16(rec.Key[1:])), Name: rec.Key,
		Records: 1, Bytes: len(rec.Key) + len(rec.Value),
	})
}

func (s *Scanner) visitState(rec state.Record) error {
	piece, more, err := unseal(rec)
	nameLen := commit.NameLen(rec.Key)
	if err != nil || nameLen == 0 {
		return damaged(rec.Key)
	}
	name, suffix, loose := rec.Key[:nameLen], rec.Key[nameLen:], isLoose(rec.Key, nameLen)
	if len(suffix) == 0 || loose && !bytes.Equal(name, s.key.Name) {
		if err := s.End(); err != nil {
			return err
		}
		join, _ := binary.Uvarint(name[1:])
		s.key = StoredKey{Version: s.Manifest.ValueVersion(), Join: join, Name: append(s.key.Name[:0], name...)}
		s.head, s.page, s.pieces = s.head[:0], 0, 0
	}
	s.key.Bytes += len(rec.Value)
	if loose {
		row, err := parseLoose(rec, nameLen)
		if err == nil {
			s.key.Loose = append(s.key.Loose, row)
		}
		return err
	}
	s.key.Bytes += len(rec.Key)
	if len(suffix) > 0 {
		if err := s.turnPage(name, suffix); err != nil {
			return err
		}
	}
	s.pieces++
	s.more = more
	if s.SkipData && s.page != 0 {
		piece = nil
	}
	switch {
	case s.page == 0:
		s.head, s.key.Records = append(s.head, piece...), s.pieces
	case s.SkipPages:
	case s.pieces == 1:
		if s.key.Pages == nil {
			s.key.Pages = map[uint64]*Page{}
		}
		s.key.Pages[s.page] = &Page{slices.Clone(piece), 1}
	default:
		p := s.key.Pages[s.page]
		p.Data, p.Records = append(p.Data, piece...), s.pieces
	}
	return nil
}

// turnPage checks that a record is the next piece of the present page, or the first of another page of the present key.
func (s *Scanner) turnPage(name, suffix []byte) error {
	if len(suffix) == pieceSuffix && s.key.Records > 0 && bytes.Equal(name, s.key.Name) {
		page, piece := binary.BigEndian.Uint64(suffix), int(binary.BigEndian.Uint32(suffix[8:]))
		if s.more && page == s.page && piece == s.pieces {
			return nil
		}
		if !s.more && page > s.page && piece == 0 {
			s.page, s.pieces = page, 0
			return nil
		}
	}
	return fmt.Errorf("a record before %x%x is missing: %w", name, suffix, wire.ErrCorrupt)
}

// End must be called after the last record.
func (s *Scanner) End() error {
	if s.more {
		return fmt.Errorf("the last piece of the manifest or of record %x is missing: %w",
			[]byte(s.key.Name), wire.ErrCorrupt)
	}
	var err error
	switch {
	case s.key.Records > 0:
		s.key.Head, err = ParseHead(s.key.Name, s.head)
	case len(s.key.Loose) > 0:
		s.key.Key, _ = s.key.Name.PlainKey()
	default:
		return nil
	}
	if err == nil {
		err = s.OnKey(&s.key)
	}
	s.key.Records, s.key.Pages, s.key.Loose = 0, nil, nil
	return err
}

// StateRange returns the bounds of the keys of a join's state records.
func StateRange(join uint64) (from, to []byte) { return prefixRange(stateKind, join) }
