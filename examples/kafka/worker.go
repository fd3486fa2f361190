package main

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/examples/waitclick/clickjoin"
	"github.com/streamjoin/streamjoin/examples/waitclick/clickjson"
	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/state/pebblestate"
	"github.com/streamjoin/streamjoin/window"
)

func newWorker(c config) (*kafkajoin.Worker, error) {
	waitClick, err := clickjoin.New(c.wait)
	if err != nil {
		return nil, err
	}
	return kafkajoin.New(waitClick,
		kafkajoin.From(decodeHit, c.hits),
		kafkajoin.From(decodeAction, c.actions),
		kafkajoin.To(encodeJoined, c.out),
		kafkajoin.Config{
			Brokers:        c.brokers,
			Group:          c.group,
			Rejects:        c.rejected,
			SessionTimeout: c.session,
			CommitInterval: c.commit,
			Disorder:       c.delay,
			MaxAhead:       24 * time.Hour, // as in examples/waitclick
			IdleAfter:      c.idle,
			FollowClock:    c.followClock,
			// Each partition has a store, and so a cache, of its own. With no directory the state is in memory.
			Dir: kafkajoin.OnDisk(c.dir, pebblestate.Open, &pebblestate.Options{Memory: 64 << 20}),
		})
}

func decodeHit(r *kgo.Record) (clickjoin.Key, window.Time, clickjoin.Hit, error) {
	h, err := clickjson.Hit(r.Value)
	return clickjoin.Key{HitID: h.HitID, HitTime: h.HitTime}, eventTime(h.HitTime), h, err
}

func decodeAction(r *kgo.Record) (clickjoin.Key, window.Time, clickjoin.Action, error) {
	a, err := clickjson.Action(r.Value)
	return clickjoin.Key{HitID: a.HitID, HitTime: a.HitTime}, eventTime(a.ActionTime), a, err
}

// eventTime stops short of the end of time, which milliseconds that are read as seconds would reach. Such a record is then
// rejected as future, which names its fault, and not as outside.
func eventTime(sec uint64) window.Time { return min(clickjoin.Time(sec), window.Max-1) }

func encodeJoined(r *kgo.Record, _ join.At[clickjoin.Key], j clickjoin.Joined) (err error) {
	r.Key = append(r.Key, j.HitID...)
	r.Value, err = clickjson.AppendJoined(r.Value, j)
	return err
}
