package kafkajoin_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/join/kafkajoin"
	"github.com/streamjoin/streamjoin/window"
)

func TestARejectKeepsItsRecordAndGainsItsOriginAndCause(t *testing.T) {
	r := newRig(t, 2)
	r.send(r.right, 1, "a 1 r1")
	r.Produce(&kgo.Record{Topic: r.right, Partition: 1, Key: []byte("k"), Value: []byte("a b"), Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("7")}}})
	if s := r.catchUp(); s.Right != (kafkajoin.Counts{Verdicts: join.Verdicts{Accepted: 1}, Undecodable: 1}) {
		t.Errorf("the counts are %+v", s.Right)
	}
	r.wantRejects("undecodable: a b")
	got := r.Read(r.config.Rejects)[0]
	want := map[string]string{
		"trace": "7", "streamjoin-topic": r.right, "streamjoin-partition": "1", "streamjoin-offset": "1",
		"streamjoin-stage": r.left + "+" + r.right, "streamjoin-side": "right", "streamjoin-cause": "undecodable", "streamjoin-error": "expected integer",
	}
	if diff := cmp.Diff(want, headers(got)); diff != "" || string(got.Key) != "k" {
		t.Errorf("the key is %q; headers (-want +got):\n%s", got.Key, diff)
	}
}

func TestDecodeJSONRefusesWhatIsNoRow(t *testing.T) {
	decoder := kafkajoin.DecodeJSON(func(o *Order) (string, window.Time) { return o.ID, window.At(o.At) })
	for _, value := range [][]byte{nil, {}, []byte(" null\n"), []byte("[]"), []byte(`{"id":"A"`), []byte(`{"id":1}`), []byte(`{} {}`)} {
		if _, _, _, err := decoder(&kgo.Record{Value: value}); err == nil {
			t.Errorf("%q decodes", value)
		}
	}
}

func TestARejectTooLargeForItsTopicIsCutShort(t *testing.T) {
	r := newRig(t, 1)
	r.config.Rejects = r.Topic("small", 1, "max.message.bytes=200000")
	r.config.Client = append(r.config.Client, kgo.ProducerBatchCompression(kgo.NoCompression()))
	r.Produce(&kgo.Record{Topic: r.left, Value: []byte(strings.Repeat("x", 300_000))})
	r.catchUp()
	got := r.Read(r.config.Rejects)
	if len(got) != 1 || len(got[0].Value) == 0 || headers(got[0])["streamjoin-truncated"] != "true" || headers(got[0])["streamjoin-offset"] != "0" {
		t.Errorf("got %d rejects, or one that is not marked", len(got))
	}
}

func TestWithNowhereForRejectsTheRunStopsAndLosesNothing(t *testing.T) {
	r := newRig(t, 2)
	r.config.Rejects = ""
	r.send(r.left, 1, "a 1 l1", "a 9000000000 l2", "junk", "a 2 l3")
	r.send(r.right, 1, "a 3 r1")
	w := r.start()
	w.fails(r.left, "partition 1, offset 1", "future")
	if reject := new(kafkajoin.Reject); !errors.As(w.err, &reject) || reject.Verdict != join.Future || reject.Record.Offset != 1 {
		t.Errorf("the error holds the reject %+v", reject)
	}

	var handled []string
	r.config.OnReject = func(_ context.Context, reject *kafkajoin.Reject) error {
		handled = append(handled, fmt.Sprintf("%v %s %v", reject.Side, reject.Record.Value, reject.Err != nil))
		return nil
	}
	r.catchUp()
	sameSet(t, "handled", handled, []string{"left a 9000000000 l2 false", "left junk true"})
	r.wantResults("l1 r1", "l3 r1")
}
