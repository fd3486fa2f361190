package pebblestate

import (
	"reflect"
	"sync"
	"sync/atomic"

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

// A scheduler starts Pebble's compactions one at a time, each once its pool has a slot. It starts none until run is
// first called, as Pebble would otherwise start one while it opens, and wait for it.
type scheduler struct {
	slots chan struct{}
	ended chan struct{}
	asked atomic.Int64 // how often Pebble has asked since run was last idle

	mu sync.Mutex             // held during calls to db, which take Pebble's own lock
	db pebble.DBForCompaction // nil unless Pebble is open
}

func newScheduler(slots chan struct{}) *scheduler {
	s := &scheduler{slots: slots, ended: make(chan struct{}, 1)}
	s.asked.Store(1)
	return s
}

func (s *scheduler) Register(_ int, db pebble.DBForCompaction) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.db = db
}

func (s *scheduler) Unregister() { s.Register(0, nil) }

// TrySchedule always refuses, and leaves the compaction to run.
func (s *scheduler) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	if s.asked.Add(1) == 1 {
		go s.run()
	}
	return false, nil
}

// run runs compactions until none is waiting.
func (s *scheduler) run() {
	for more := true; more; {
		asked := s.asked.Load()
		s.slots <- struct{}{}
		started := s.start()
		if started {
			<-s.ended
		}
		<-s.slots
		more = started || !s.asked.CompareAndSwap(asked, 0)
	}
}

func (s *scheduler) start() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db == nil {
		return false
	}
	waiting, _ := s.db.GetWaitingCompaction()
	return waiting && s.db.Schedule(s)
}

func (s *scheduler) idle() bool { return s.asked.Load() == 0 }

func (s *scheduler) Done() { s.ended <- struct{}{} }

func (*scheduler) UpdateGetAllowedWithoutPermission()                {}
func (*scheduler) Started()                                          {}
func (*scheduler) MeasureCPU(pebble.CompactionGoroutineKind)         {}
func (*scheduler) CumulativeStats(pebble.CompactionGrantHandleStats) {}
