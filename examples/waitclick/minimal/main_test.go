package main

import (
	"os/exec"
	"regexp"
	"testing"
)

func Example() {
	main()
	// Output:
	// {"hit_id":"a","hit_time":1714215000,"is_click":true,"show_time":1714215001,"click_time":1714215005,"hit_payload":"shown and clicked"}
	// {"hit_id":"b","hit_time":1714215001,"is_click":false,"show_time":1714215002,"click_time":0,"hit_payload":"shown, never clicked"}
	// {"hit_id":"d","hit_time":1714215015,"is_click":true,"show_time":1714215016,"click_time":1714215019,"hit_payload":"logged out of order"}
	// {"hit_id":"e","hit_time":1714215020,"is_click":false,"show_time":1714215021,"click_time":0,"hit_payload":"clicked after the wait"}
}

// This is a newcomer's first command, so it must be quick to build from a cold cache.
func TestLinksNothingHeavy(t *testing.T) {
	deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps").Output()
	if err != nil {
		t.Fatal(err)
	}
	heavy := regexp.MustCompile(`(?m)^(net/http|runtime/cgo|.*(pebble|bbolt|franz-go|protobuf|yt/go/yt).*)$`)
	if found := heavy.FindAll(deps, -1); found != nil {
		t.Errorf("it links %s", found)
	}
}
