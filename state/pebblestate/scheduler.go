package pebblestate

import (
	"reflect"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// tune sets one of Pebble's experimental options, if this version of Pebble has it. They may change in any release
// that a user's build picks, and ours bear only on speed, so they are found by name and never break that build.
func tune(o *pebble.Options, name string, value any) {
	options, v := reflect.ValueOf(o).Elem(), reflect.ValueOf(value)
	if experimental := options.FieldByName("Experimental"); experimental.Kind() == reflect.Struct {
		options = experimental
	}
	if field := options.FieldByName(name); field.CanSet() && v.Type().AssignableTo(field.Type()) {
		field.Set(v)
	}
}

// A scheduler lets Pebble run one compaction at a time, and none until Done is first called. Pebble would otherwise
// start one while it opens, and wait for it.
type scheduler struct {
	granting sync.Mutex             // held during calls to db, which take Pebble's own lock
	db       pebble.DBForCompaction // nil unless Pebble is open

	mu      sync.Mutex // taken under Pebble's lock
	free    bool       // no compaction is running
	refused bool       // Pebble has asked for one since it was last offered one
}

func (s *scheduler) Register(_ int, db pebble.DBForCompaction) {
	s.granting.Lock()
	defer s.granting.Unlock()
	s.db = db
}

func (s *scheduler) Unregister() { s.Register(0, nil) }

func (s *scheduler) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	allowed := s.free
	s.free, s.refused = false, !allowed
	return allowed, s
}

// Done ends a compaction, and starts the one that was refused meanwhile. Pebble does not ask for that again.
func (s *scheduler) Done() {
	s.granting.Lock()
	defer s.granting.Unlock()
	for s.db != nil && !s.release() {
		if waiting, _ := s.db.GetWaitingCompaction(); waiting && s.db.Schedule(s) {
			s.mu.Lock()
			s.refused = true // more may be waiting behind this one
			s.mu.Unlock()
			return
		}
	}
}

// release lets the next compaction start when Pebble asks, unless one was refused.
func (s *scheduler) release() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free, s.refused = !s.refused, false
	return s.free
}

func (*scheduler) UpdateGetAllowedWithoutPermission()                {}
func (*scheduler) Started()                                          {}
func (*scheduler) MeasureCPU(pebble.CompactionGoroutineKind)         {}
func (*scheduler) CumulativeStats(pebble.CompactionGrantHandleStats) {}
