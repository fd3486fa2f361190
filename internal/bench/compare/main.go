// Command compare gives the cases of Cases.java to the library. run.sh runs both.
package main

import (
	"context"
	"fmt"
	"log"
	"strconv"
	"strings"
	"time"

	"github.com/streamjoin/streamjoin/join"
	"github.com/streamjoin/streamjoin/window"
)

func main() {
	const ms = time.Millisecond
	inner := join.Inner(func(_ join.At[string], left, right string) string { return left + "+" + right })
	outer := join.LeftOuter(func(_ join.At[string], left string, right *string) string {
		if right == nil {
			return left
		}
		return left + "+" + *right
	})
	play("left join", "L110:b L100:a R101:a", 100*ms,
		join.Must(join.New(window.Interval{Lower: -2 * ms, Upper: 2 * ms}, outer, nil)))
	play("look back", "R100:a R103:b L103:a", 0, join.Must(join.New(window.Interval{Lower: -3 * ms}, inner, nil)))
	play("late row", "R100:a R180:a L200:a L150:a L300:b", 10*ms,
		join.Must(join.New(window.Table{History: time.Second}, inner, nil)))
}

// play takes the watermark to be the latest time less the grace, as Kafka Streams does.
func play(name, events string, grace time.Duration, j *join.Join[string, string, string, string]) {
	ctx := context.Background()
	var results []string
	r := join.NewRunner(j, func(_ context.Context, _ join.At[string], result string) error {
		results = append(results, result)
		return nil
	})
	for event := range strings.FieldsSeq(events) {
		row, key, _ := strings.Cut(event, ":")
		millis, err := strconv.ParseInt(row[1:], 10, 64)
		check(err)
		take, t := r.Left, window.UnixMilli(millis)
		if row[0] == 'R' {
			take = r.Right
		}
		verdict, err := take(ctx, key, t, row)
		check(err)
		if verdict != join.Accepted {
			results = append(results, fmt.Sprint(row, " is ", verdict))
		}
		check(r.Advance(ctx, t.Sub(grace)))
	}
	fmt.Printf("  %s: [%s]\n", name, strings.Join(results, ", "))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
