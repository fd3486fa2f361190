package kafkajoin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// findLeaders looks up the sources that have no leader. After a failure it waits a little first.
func (t *task) findLeaders() {
	var lost []*source
	var delay time.Duration
	for _, s := range t.sources {
		if s.leader == noLeader {
			lost = append(lost, s)
			if s.failing {
				delay = 100 * time.Millisecond
			}
		}
	}
	t.pendingAt[noLeader] = true
	t.background(func() func() error {
		sleep(t.reading, delay)
		ctx, cancel := context.WithTimeout(t.reading, requestTimeout)
		defer cancel()
		routes, err := t.routesOf(ctx, lost)
		return func() error {
			t.pendingAt[noLeader] = false
			for i, s := range lost {
				s.route = routes[i]
			}
			if isPassing(err) {
				return nil
			}
			return err
		}
	})
}

// routesOf returns the new routes of some sources, which nothing else touches while they have no leader.
func (t *task) routesOf(ctx context.Context, sources []*source) ([]route, error) {
	routes := make([]route, len(sources))
	var names []string
	for i, s := range sources {
		routes[i], names = s.route, append(names, s.name)
		routes[i].failing = true
	}
	topics, err := metadata(ctx, t.producer.Client, slices.Compact(names))
	if err != nil {
		return routes, brokerError(err, "look up the topics %q", names)
	}
	for i, s := range sources {
		topic := topics[s.name]
		err := brokerError(kerr.ErrorForCode(topic.ErrorCode), "look up the topic %q", s.name)
		if err != nil && !isPassing(err) {
			return routes, err
		}
		for _, p := range topic.Partitions {
			if p.Partition != s.partition || p.Leader < 0 {
				continue
			}
			if err := t.checkNotTruncated(ctx, s, p.LeaderEpoch); err != nil {
				return routes, err
			}
			routes[i].leader, routes[i].epoch, routes[i].failing = p.Leader, p.LeaderEpoch, s.failing
		}
	}
	return routes, nil
}

// checkNotTruncated fails if a new leader lacks records that were fetched from the last, as after an unclean election.
func (t *task) checkNotTruncated(ctx context.Context, s *source, epoch int32) error {
	if !s.last.known || s.last.epoch < 0 || epoch == s.epoch {
		return nil
	}
	var req kadm.OffsetForLeaderEpochRequest
	req.Add(s.name, s.partition, s.last.epoch)
	ends, err := t.admin.OffsetForLeaderEpoch(ctx, req)
	end := ends[s.name][s.partition]
	if err = errors.Join(err, end.Err); err != nil {
		return brokerError(err, "ask the new leader of the topic %q", s.name)
	}
	if end.EndOffset >= 0 && end.EndOffset <= s.last.offset {
		return fmt.Errorf("partition %d of the topic %q has lost records that the join had read, from offset %d on",
			s.partition, s.name, end.EndOffset)
	}
	return nil
}

// metadata asks a broker about some topics. It takes nothing from the client's cache.
func metadata(ctx context.Context, cl *kgo.Client, names []string) (map[string]kmsg.MetadataResponseTopic, error) {
	req := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := req.RequestWith(ctx, cl)
	if err != nil {
		return nil, err
	}
	topics := map[string]kmsg.MetadataResponseTopic{}
	for _, topic := range resp.Topics {
		if topic.Topic != nil {
			topics[*topic.Topic] = topic
		}
	}
	return topics, nil
}
