package kafkajoin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A balancer assigns tasks, which are the partitions of its first topic. Each comes with the partitions of the other
// topics that it reads, so that Kafka's tools show who reads what.
type balancer struct {
	topics []string
	onDisk func() []int32
}

func newBalancer(c *cluster) *balancer {
	return &balancer{c.groupTopics(), func() []int32 { return c.config.Dir.partitions(c.config.Changelog) }}
}

// ProtocolName depends on the topics, so that the broker itself turns away a member that reads others.
func (b *balancer) ProtocolName() string {
	return fmt.Sprintf("streamjoin-%08x", crc32.ChecksumIEEE(fmt.Append(nil, b.topics)))
}

func (*balancer) IsCooperative() bool { return true }

func (b *balancer) JoinGroupMetadata(_ []string, owned map[string][]int32, generation int32) []byte {
	meta := kmsg.NewConsumerMemberMetadata()
	meta.Version, meta.Topics, meta.Generation = 3, slices.Sorted(slices.Values(b.topics)), generation
	for _, topic := range meta.Topics {
		if len(owned[topic]) > 0 {
			meta.OwnedPartitions = append(meta.OwnedPartitions,
				kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic, Partitions: owned[topic]})
		}
	}
	meta.UserData, _ = json.Marshal(b.onDisk()) // numbers always have a JSON form
	return meta.AppendTo(nil)
}

func (*balancer) ParseSyncAssignment(assignment []byte) (map[string][]int32, error) {
	return kgo.ParseConsumerSyncAssignment(assignment)
}

func (b *balancer) MemberBalancer(members []kmsg.JoinGroupResponseMember,
) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	cb, err := kgo.NewConsumerBalancer(b, members)
	return cb, cb.MemberTopics(), err
}

func (b *balancer) Balance(cb *kgo.ConsumerBalancer, counts map[string]int32) kgo.IntoSyncAssignment {
	var claims []claim
	cb.EachMember(func(_ *kmsg.JoinGroupResponseMember, meta *kmsg.ConsumerMemberMetadata) {
		c := claim{generation: meta.Generation}
		for _, owned := range meta.OwnedPartitions {
			if owned.Topic == b.topics[0] {
				c.owned = owned.Partitions
			}
		}
		_ = json.Unmarshal(meta.UserData, &c.onDisk) // it is only a preference
		claims = append(claims, c)
	})
	plan := cb.NewPlan()
	n := counts[b.topics[0]]
	for i, tasks := range assign(int(n), claims) {
		member, _ := cb.MemberAt(i)
		for _, topic := range b.topics {
			for _, task := range tasks {
				for p := task; p < counts[topic]; p += n {
					plan.AddPartition(member, topic, p)
				}
			}
		}
	}
	return guardedPlan{plan}
}

// A guardedPlan has user data in each assignment. Without it, a consumer of the newer protocol (KIP-848) that used the
// group's name by mistake would make the broker convert the group, and would then commit offsets for the join.
type guardedPlan struct{ *kgo.BalancePlan }

func (p guardedPlan) IntoSyncAssignment() []kmsg.SyncGroupRequestGroupAssignment {
	all := p.BalancePlan.IntoSyncAssignment()
	for i := range all {
		var a kmsg.ConsumerMemberAssignment
		_ = a.ReadFrom(all[i].MemberAssignment) // franz-go has just written it
		a.UserData = []byte("streamjoin")
		all[i].MemberAssignment = a.AppendTo(nil)
	}
	return all
}

// A claim is what a member says of itself when the group rebalances.
type claim struct {
	generation    int32
	owned, onDisk []int32
}

// assign spreads n partitions evenly over the members and moves as few as it can. A partition that must move is given
// to nobody in this round: its owner commits and releases it, and that starts the next round.
func assign(n int, members []claim) [][]int32 {
	if len(members) == 0 {
		return nil
	}
	owner := owners(n, members)
	held := make([][]int32, len(members))
	for p, i := range owner {
		if i >= 0 {
			held[i] = append(held[i], int32(p))
		}
	}
	// The members that hold the most get the remainder.
	order := make([]int, len(members))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(len(held[b]), len(held[a])) })
	room := make([]int, len(members)) // negative for a member that holds too many
	for rank, i := range order {
		room[i] = n/len(members) - len(held[i])
		if rank < n%len(members) {
			room[i]++
		}
	}

	taken := make([]bool, n)
	plan := make([][]int32, len(members))
	offer := func(i int, p int32) {
		if p < 0 || int(p) >= n || taken[p] || room[i] <= 0 || owner[p] >= 0 && room[owner[p]] >= 0 {
			return
		}
		taken[p] = true
		room[i]--
		if owner[p] >= 0 {
			room[owner[p]]++
		} else {
			plan[i] = append(plan[i], p)
		}
	}
	// A member restores fastest a partition that it has on disk, so those are offered first.
	for i, m := range members {
		for _, p := range m.onDisk {
			offer(i, p)
		}
	}
	for i := range members {
		for p := range int32(n) {
			offer(i, p)
		}
	}
	for p, i := range owner {
		if i >= 0 && !taken[p] {
			plan[i] = append(plan[i], int32(p))
		}
	}
	return plan
}

// owners returns the member that owns each partition, or -1. A member that was dropped and has come back may
// still claim its old partitions, so of two claims the one from the later generation counts.
func owners(n int, members []claim) []int {
	owner := slices.Repeat([]int{-1}, n)
	for i, m := range members {
		for _, p := range m.owned {
			if p >= 0 && int(p) < n && (owner[p] < 0 || members[owner[p]].generation < m.generation) {
				owner[p] = i
			}
		}
	}
	return owner
}
