package kafkajoin

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A client is a franz-go client that closes at once, whether or not the brokers answer.
type client struct {
	*kgo.Client
	cancel context.CancelFunc
}

// newClient makes a client. The user's options override the defaults, and the required ones override both.
func (c *cluster) newClient(defaults []kgo.Opt, required ...kgo.Opt) (*client, error) {
	ctx, cancel := context.WithCancel(c.ctx)
	common := []kgo.Opt{kgo.DisableClientMetrics(), kgo.MetadataMinAge(100 * time.Millisecond)}
	if len(c.config.Brokers) > 0 {
		common = append(common, kgo.SeedBrokers(c.config.Brokers...))
	}
	all := slices.Concat(common, defaults, c.config.Client, required)
	cl, err := kgo.NewClient(append(all, kgo.WithContext(ctx))...)
	if err != nil {
		cancel()
		return nil, fmt.Errorf("make a client: %w", err)
	}
	return &client{cl, cancel}, nil
}

func (cl *client) close() {
	cl.cancel()
	cl.Close()
}

// checkOptions refuses those of the user's options that would break the Worker. cl has no others.
func (cl *client) checkOptions() error {
	for _, o := range []struct {
		name   string
		option any
	}{
		{"ConsumerGroup", kgo.ConsumerGroup}, {"ConsumeTopics", kgo.ConsumeTopics}, {"ConsumeRegex", kgo.ConsumeRegex},
		{"ConsumePartitions", kgo.ConsumePartitions}, {"TransactionalID", kgo.TransactionalID},
		{"DisableIdempotentWrite", kgo.DisableIdempotentWrite}, {"ManualFlushing", kgo.ManualFlushing},
		{"DefaultProduceTopicAlways", kgo.DefaultProduceTopicAlways},
		{"BlockRebalanceOnPoll", kgo.BlockRebalanceOnPoll},
	} {
		v := reflect.ValueOf(cl.OptValue(o.option))
		emptyMap := v.Kind() == reflect.Map && v.Len() == 0
		if v.IsValid() && !v.IsZero() && !emptyMap {
			return fmt.Errorf("Config.Client has the option kgo.%s, which a Worker cannot run with", o.name)
		}
	}
	return nil
}

// fetchHooks are the user's hooks. Those for fetches are called here, as no franz-go consumer is there to call them.
type fetchHooks []kgo.Hook

func (cl *client) hooks() (all fetchHooks) {
	if list := reflect.ValueOf(cl.OptValue(kgo.WithHooks)); list.Kind() == reflect.Slice {
		for _, hook := range list.Seq2() {
			all = append(all, hook.Interface())
		}
	}
	return all
}

func (all fetchHooks) batchRead(leader int32, topic string, partition int32, m kgo.FetchBatchMetrics) {
	for _, hook := range all {
		if h, ok := hook.(kgo.HookFetchBatchRead); ok {
			h.OnFetchBatchRead(kgo.BrokerMetadata{NodeID: leader}, topic, partition, m)
		}
	}
}

func (all fetchHooks) recordsRead(records []*kgo.Record) {
	for _, hook := range all {
		buffered, _ := hook.(kgo.HookFetchRecordBuffered)
		unbuffered, _ := hook.(kgo.HookFetchRecordUnbuffered)
		for _, r := range records {
			if buffered != nil {
				buffered.OnFetchRecordBuffered(r)
			}
			if unbuffered != nil {
				unbuffered.OnFetchRecordUnbuffered(r, true)
			}
		}
	}
}
