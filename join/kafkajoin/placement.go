package kafkajoin

import (
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"hash/maphash"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A placement watches a sample of the records for signs that two topics put the same key in different
// partitions. Their events would never meet, and nothing else would show it. A Worker's tasks share one for each join.
//
// There are two signs. A Worker with several partitions may see a key in two of them, whatever put it there.
// A Worker with one cannot, but it can tell by the records' keys which well-known partitioner each topic follows.
// Neither sign rests on one key, because people write heartbeats with the same key to every partition.
type placement struct {
	seed   maphash.Seed
	topics []string
	// sampling is, by topic, the mask of the bits of a key's hash that must be zero. It starts with all keys.
	sampling []atomic.Uint64

	mu    sync.Mutex
	known [knownPartitioners]knownPartitioner
	// The sample is dropped from time to time, so that a producer that changes later still shows.
	fullSince  time.Time           // when a topic had filled its part of the sample
	keys       map[uint64]sighting // by the hash of the join's key
	together   int                 // keys that two topics have in the same partition
	split      int                 // keys that two topics have in different ones
	added      []int               // by topic, the keys that it was the first to have
	seen       []int               // by topic, its records
	fits       []fit               // by topic
	partitions int32
}

const (
	sampleSize   = 4096        // keys for each topic
	sampleLife   = time.Minute // once it is full
	laterSamples = 63          // after a topic's first records, one key in 64 is watched
	minSplitKeys = 3
)

// A sighting is where a key has been seen: in the first two topics that had it.
type sighting struct {
	topic     [2]int16 // the second is -1 until there is one
	partition [2]int32
	offset    [2]int64
	scattered bool // one topic has it in several partitions, so it says nothing
}

// A fit counts how many of a topic's sampled keys lie where each of the partitioners would put them.
type fit struct {
	keys    int
	matches [knownPartitioners]int
}

// A knownPartitioner is one that many producers use. place is for one goroutine at a time.
type knownPartitioner struct {
	name  string
	place func(key []byte, n int) int
}

const knownPartitioners = 3

func newKnownPartitioners() [knownPartitioners]knownPartitioner {
	murmur, record := kgo.StickyKeyPartitioner(nil).ForTopic(""), new(kgo.Record)
	return [...]knownPartitioner{
		{"murmur2, as Java's and franz-go's producers do", func(key []byte, n int) int {
			record.Key = append(record.Key[:0], key...)
			return murmur.Partition(record, n)
		}},
		{"CRC-32, as librdkafka's producers do", func(key []byte, n int) int {
			return int(crc32.ChecksumIEEE(key) % uint32(n))
		}},
		{"FNV-1a, as Sarama's and kafka-go's producers do", kgo.SaramaCompatHasher(func(key []byte) uint32 {
			h := fnv.New32a()
			_, _ = h.Write(key)
			return h.Sum32()
		})},
	}
}

func newPlacement(topics []string) *placement {
	topics = slices.Compact(slices.Sorted(slices.Values(topics)))
	n := len(topics)
	return &placement{
		seed: maphash.MakeSeed(), topics: topics, known: newKnownPartitioners(), sampling: make([]atomic.Uint64, n),
		keys: map[uint64]sighting{}, added: make([]int, n), seen: make([]int, n), fits: make([]fit, n),
	}
}

// see notes that a record of a topic had the key with this hash.
func (p *placement) see(hash uint64, r *kgo.Record, partitions int32) {
	topic := slices.Index(p.topics, r.Topic)
	if hash&p.sampling[topic].Load() != 0 || partitions == 1 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.partitions = partitions
	p.seen[topic]++
	if p.seen[topic] == 4*sampleSize {
		p.sampling[topic].Store(laterSamples)
	}
	s, known := p.keys[hash]
	slot := 0
	switch {
	case !known && p.added[topic] == sampleSize:
		return
	case !known:
		p.added[topic]++
		s.topic = [2]int16{-1, -1}
	case int(s.topic[0]) == topic:
	case int(s.topic[1]) == topic || s.topic[1] < 0:
		slot = 1
	default:
		return
	}
	p.count(s, -1)
	if s.topic[slot] < 0 {
		s.topic[slot], s.partition[slot], s.offset[slot] = int16(topic), r.Partition, r.Offset
		p.fits[topic].add(p.known[:], r, int(partitions))
	} else if s.partition[slot] != r.Partition {
		s.scattered = true
	}
	p.count(s, 1)
	p.keys[hash] = s
}

func (s sighting) inBoth() bool { return s.topic[1] >= 0 && !s.scattered }

func (p *placement) count(s sighting, n int) {
	switch {
	case !s.inBoth():
	case s.partition[0] == s.partition[1]:
		p.together += n
	default:
		p.split += n
	}
}

func (f *fit) add(partitioners []knownPartitioner, r *kgo.Record, partitions int) {
	if len(r.Key) == 0 {
		return
	}
	f.keys++
	for i, p := range partitioners {
		if p.place(r.Key, partitions) == int(r.Partition) {
			f.matches[i]++
		}
	}
}

// follows returns the partitioner that alone explains where a topic's keys lie, or -1.
func (f *fit) follows(partitions int32) int {
	found := -1
	for i, matches := range f.matches {
		// A key matches by chance one time in partitions. Ask for so many that all do so one time in a million.
		if 10*matches < 9*f.keys || float64(matches)*math.Log2(float64(partitions)) < 20 {
			continue
		}
		if found >= 0 {
			return -1
		}
		found = i
	}
	return found
}

// check returns an error if the sample shows that two topics place keys differently. It is called before each commit.
func (p *placement) check() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	const advice = "so their events cannot meet: give all producers the same partitioner and record key, " +
		"or reprocess under a new group without Config.Partitioned"
	first, firstFollows := 0, -1
	for topic := range p.fits {
		switch follows := p.fits[topic].follows(p.partitions); {
		case follows < 0 || follows == firstFollows:
		case firstFollows < 0:
			first, firstFollows = topic, follows
		default:
			return fmt.Errorf("the topic %q is partitioned by %s, but %q by %s, %s",
				p.topics[first], p.known[firstFollows].name, p.topics[topic], p.known[follows].name, advice)
		}
	}
	// Two unrelated partitioners split at least half of the keys.
	if p.split >= minSplitKeys && 4*p.split > p.together {
		for _, s := range p.keys {
			if s.inBoth() && s.partition[0] != s.partition[1] {
				return fmt.Errorf("the topics %q and %q put the same key in different partitions, "+
					"such as %d (at offset %d) and %d (at offset %d), %s",
					p.topics[s.topic[0]], p.topics[s.topic[1]],
					s.partition[0], s.offset[0], s.partition[1], s.offset[1], advice)
			}
		}
	}
	p.renew()
	return nil
}

// renew drops a sample that has been full for a while. The wait gives the other topics time to show the same keys.
func (p *placement) renew() {
	switch {
	case !slices.Contains(p.added, sampleSize):
	case p.fullSince.IsZero():
		p.fullSince = time.Now()
	case time.Since(p.fullSince) > sampleLife:
		clear(p.keys)
		clear(p.added)
		clear(p.fits)
		p.together, p.split, p.fullSince = 0, 0, time.Time{}
	}
}
