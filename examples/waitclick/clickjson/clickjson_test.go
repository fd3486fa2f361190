package clickjson

import (
	"strings"
	"testing"

	"github.com/streamjoin/streamjoin/examples/waitclick/clickjoin"
)

func TestRowsAreReadAsPeopleWriteThem(t *testing.T) {
	want := clickjoin.Action{HitID: "7", HitTime: 100, ActionTime: 101, IsClick: true}
	for _, row := range []string{
		`{"hit_id":"7","hit_time":100,"action_time":101,"is_click":true}`,
		`{"HitID":7,"hitTime":"100","action_time":1.01e2,"is_click":"true","more":{"hit_id":"x"}}`,
		"\uFEFF {\r\n\t\"hit_id\": \"7\",\r\n\t\"hit_time\": 100,\r\n\t\"is_click\": 1,\r\n\t\"action_time\": 101\r\n}\r\n",
	} {
		if got, err := Action([]byte(row)); got != want || err != nil {
			t.Errorf("%q gave %+v, %v", row, got, err)
		}
	}
}

func TestABadRowNamesItsFault(t *testing.T) {
	for row, want := range map[string]string{
		"":                                 "empty",
		" \n":                              "empty",
		"null":                             "not a JSON object",
		"[{}]":                             "not a JSON object",
		"\x00\x00\x00\x00\x01{}":           "not a JSON object",
		"{}":                               "hit_id is missing",
		`{"hit_id":"a"}`:                   "hit_time is missing",
		`{"hit_id":"a","hit_time":-1}`:     "negative",
		"{\"hit_id\":\"\xff\"}":            "not UTF-8",
		`{"hit_id":"a","hit_time":1}{}`:    "follows the row",
		`{"hit_id":"a","hit_time":"noon"}`: "not a number",
	} {
		if _, err := Hit([]byte(row)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave the error %v, want one with %q", row, err, want)
		}
	}
	const whole = `{"hit_id":"a\"","hit_time":1,"more":[{}]}`
	for n := range len(whole) {
		if _, err := Hit([]byte(whole[:n])); err == nil {
			t.Errorf("the cut row %q was read", whole[:n])
		}
	}
}

func TestTextStaysAsItIs(t *testing.T) {
	got, err := AppendJoined([]byte("> "), clickjoin.Joined{HitID: "é", HitTime: 1, ShowTime: 2, Payload: "<a>&\"\n"})
	const want = `> {"hit_id":"é","hit_time":1,"is_click":false,"show_time":2,"click_time":0,"hit_payload":"<a>&\"\n"}`
	if string(got) != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}
