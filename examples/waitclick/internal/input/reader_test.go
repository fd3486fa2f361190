package input

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.ytsaurus.tech/yt/go/yson"
	"pgregory.net/rapid"

	"github.com/streamjoin/streamjoin/examples/waitclick/internal/columns"
)

// readAll returns the rows before the end or an error, and the last position.
func readAll(r *Reader) (rows []Row, end Position, err error) {
	go r.Run(context.Background())
	for {
		for _, row := range <-r.Batches {
			if errors.Is(row.Err, io.EOF) {
				return rows, row.After, nil
			} else if row.Err != nil {
				return rows, Position{}, row.Err
			}
			rows = append(rows, row)
		}
	}
}

func open(name string, src io.Reader, table []string) *Reader {
	r, err := NewReader(name, src, table, false)
	if err != nil {
		panic(err)
	}
	return r
}

func reader(name, s string, table []string) *Reader { return open(name, strings.NewReader(s), table) }

// nameFor returns the name under which a test's text is to be read.
func nameFor(text string) string {
	switch {
	case strings.HasPrefix(text, "\x1f\x8b"):
		return "f.gz"
	case strings.Contains(text, ";"):
		return "f.yson"
	}
	return "f"
}

func cells(rows []Row) (all []columns.Row) {
	for _, row := range rows {
		all = append(all, row.Row)
	}
	return all
}

func toUTF16(s string, order binary.AppendByteOrder) string {
	var b []byte
	for _, u := range utf16.Encode([]rune(s)) {
		b = order.AppendUint16(b, u)
	}
	return string(b)
}

func zip(s string) string {
	var b bytes.Buffer
	w, _ := gzip.NewWriterLevel(&b, gzip.HuffmanOnly)
	_, _ = io.WriteString(w, s)
	_ = w.Close()
	return b.String()
}

func toYSON(format yson.Format, rows ...map[string]any) string {
	var b bytes.Buffer
	w := yson.NewWriterConfig(&b, yson.WriterConfig{Format: format, Kind: yson.StreamListFragment})
	for _, row := range rows {
		w.Any(row)
	}
	if err := w.Finish(); err != nil {
		panic(err)
	}
	return b.String()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const (
		a     = `{"hit_id":"я😀","hit_time":1000,"action_time":1002,"is_click":false}`
		b     = `{"hit_id":"7","hit_time":1000,"action_time":1005,"is_click":true}`
		clean = a + "\n" + b + "\n"
		ya    = `{"hit_id"="\xD1\x8F😀";"hit_time"=1000u;"action_time"=1002u;"is_click"=%false;}`
		yb    = `{hit_id=7; hit_time=1000; action_time=1005.0; is_click=%true}`
	)
	want := []columns.Row{{HitID: "я😀", HitTime: 1000, Time: 1002}, {HitID: "7", HitTime: 1000, Time: 1005, IsClick: true}}
	maps := []map[string]any{
		{"hit_id": "я😀", "hit_time": uint64(1000), "action_time": 1002, "is_click": false, "x": []any{1.5, "}\n\"", nil}},
		{"hit_id": "7", "hit_time": uint64(1000), "action_time": 1005, "is_click": true},
	}
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, tc := range map[string]struct {
		text  string
		lines [2]int64
	}{
		"clean":            {clean, [2]int64{1, 2}},
		"BOM":              {bom + clean, [2]int64{1, 2}},
		"concatenated":     {bom + a + "\n" + bom + b, [2]int64{1, 2}},
		"CRLF":             {replace("\n", "\r\n"), [2]int64{1, 2}},
		"blank lines":      {"\n \t\r\n" + a + " \n\n" + b + "\n\n", [2]int64{3, 5}},
		"spaces":           {replace(":", " : ", ",", "\t, ", "{", " { ", "}", " } "), [2]int64{1, 2}},
		"extra columns":    {replace("{", `{"a=b":{"hit_id":["}\"",1]},"n":-1e3,"HitID":"other","hit_payload":[],"`+"\xe9\":\"\xe9\","), [2]int64{1, 2}},
		"letter case":      {replace("hit_id", "HIT_ID", "hit_time", "hitTime", "action_time", "Action Time", "is_click", `is\u005fclick`), [2]int64{1, 2}},
		"quoted":           {replace("1000", `"1000"`, "1002", `" 1002 "`, "false", `"FALSE"`, "true", `"True"`), [2]int64{1, 2}},
		"other numbers":    {replace("1000", "1e3", "1002", "1002.0", "false", "0", "true", "1", `"7"`, "7"), [2]int64{1, 2}},
		"escapes":          {replace("я😀", `\u044f\ud83d\ude00`), [2]int64{1, 2}},
		"UTF-16LE":         {toUTF16(bom+clean, binary.LittleEndian), [2]int64{1, 2}},
		"UTF-16BE":         {toUTF16(bom+clean, binary.BigEndian), [2]int64{1, 2}},
		"gzip":             {zip(a+"\n") + zip(b), [2]int64{1, 2}},
		"text YSON":        {ya + ";\n" + yb + ";\n", [2]int64{1, 2}},
		"YSON, saved":      {bom + ya + ";\r\n\r\n" + yb, [2]int64{1, 3}},
		"YSON, controls":   {"<table_index=0>#;\n" + ya + ";\n<row_index=1>#;\n<a=b>" + yb, [2]int64{2, 4}},
		"pretty YSON":      {strings.ReplaceAll(ya, ";", ";\n") + ";\n" + yb, [2]int64{1, 6}},
		"written YSON":     {toYSON(yson.FormatText, maps...), [2]int64{1, 1}},
		"binary YSON":      {toYSON(yson.FormatBinary, maps...), [2]int64{1, 2}},
		"YSON, attributes": {ya + ";" + strings.Replace(yb, "=7", "=<a=[1]>7", 1), [2]int64{1, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, src := range []io.Reader{strings.NewReader(tc.text), iotest.OneByteReader(strings.NewReader(tc.text))} {
				got, _, err := readAll(open(nameFor(tc.text), src, columns.Actions))
				if diff := cmp.Diff(want, cells(got)); diff != "" || err != nil {
					t.Fatalf("error %v, rows (-want +got):\n%s", err, diff)
				}
				if lines := [2]int64{got[0].Line, got[1].Line}; lines != tc.lines {
					t.Errorf("lines %v, want %v", lines, tc.lines)
				}
			}
		})
	}
}

func TestPayloads(t *testing.T) {
	big := strings.Repeat("я", 100_000)
	for text, want := range map[string]columns.Row{
		`{"hit_id":"a","hit_time":0}`:                                     {Partial: true},
		`{"hit_id":"a","hit_time":0,"hit_payload":null}`:                  {Partial: true},
		`{hit_id=a;hit_time=0;hit_payload=#}`:                             {Partial: true},
		`{"hit_id":"a","hit_time":0,"hit_payload":""}`:                    {Payload: ""},
		`{"hit_id":"a","hit_time":0,"hit_payload":1.50}`:                  {Payload: "1.50"},
		`{"hit_id":"a","hit_time":0,"hit_payload":"\uFFFD` + "\uFFFD\"}":  {Payload: "\uFFFD\uFFFD"},
		`{hit_id=a;hit_time=0;hit_payload="\xff\0"}`:                      {Payload: "\xff\x00"},
		`{"hit_id":"a","hit_time":0,"hit_payload":"` + big + `"}`:         {Payload: big},
		`{"hit_id":"a","hit_time":18446744073709551615,"hit_payload":""}`: {HitTime: 1<<64 - 1, Time: 1<<64 - 1, Payload: ""},
	} {
		want.HitID = "a"
		got, _, err := readAll(reader(nameFor(text), text, columns.Hits))
		if diff := cmp.Diff([]columns.Row{want}, cells(got)); diff != "" || err != nil {
			t.Errorf("%.80s: error %v, rows (-want +got):\n%.1000s", text, err, diff)
		}
	}
}

func TestBadRows(t *testing.T) {
	const (
		j = `{"hit_id":"a","hit_time":1,"action_time":2}` + "\n"
		y = `{hit_id=a;hit_time=1;action_time=2};` + "\n"
	)
	bin := toYSON(yson.FormatBinary, map[string]any{"hit_id": "\n\n", "hit_time": 5, "action_time": 2})
	with := func(row, old, bad string) string { return row + strings.Replace(row, old, bad, 1) + row }
	for _, tc := range [][2]string{
		{j + j[:20], "f:2: bad JSON: unexpected end"},
		{j + j[:20] + "\n" + j, "f:2: bad JSON: unexpected end"},
		{j + j[:14] + j, "f:2: bad JSON"},
		{with(j, "\n", ""), "f:2: bad JSON: invalid character '{' after"},
		{with(j, `"hit_id":"a",`, ""), "f:2: hit_id is missing"},
		{with(j, `"a"`, "null"), "f:2: hit_id is missing"},
		{with(j, `"a"`, "1.0"), `f:2: hit_id "1.0" must be a string or an integer`},
		{with(j, `"a"`, `["a"]`), "f:2: hit_id is a list or a map"},
		{with(j, `"hit_id":"a"`, `"HitID":"a","hitId":"b"`), "f:2: hit_id comes twice"},
		{with(j, `"a"`, "\"\xe9\""), "f:2: hit_id is not UTF-8"},
		{with(j, `"a"`, `"\ud83d\\ufffd"`), `f:2: hit_id is not UTF-8, or has a \u escape`},
		{with(j, `,"action_time":2`, ""), "f:2: action_time is missing"},
		{with(j, "1", "-1"), `f:2: hit_time "-1" is not a whole number`},
		{with(j, "2", `"noon"`), `f:2: action_time "noon" is not a whole number`},
		{with(j, "2", `""`), `f:2: action_time "" is not a whole number`},
		{with(j, "2", `"NaN"`), `f:2: action_time "NaN" is not a whole number`},
		{with(j, "2", "true"), `f:2: action_time "true" is not a whole number`},
		{with(j, "2", "2.5"), `f:2: action_time "2.5" is not a whole number`},
		{with(j, "2", "18446744073709551616"), `f:2: action_time "18446744073709551616" is not a whole number`},
		{with(j, "2", "1e999"), `f:2: action_time "1e999" is not a whole number`},
		{with(j, "2", `2,"is_click":"maybe"`), `f:2: is_click "maybe" is neither`},
		{"hit_id,hit_time\n", `f:1: "hit_id,hit_time" is not a JSON object`},
		{"[" + j + "]", `f:1: "[{\"hit_id`},
		{"{\n" + j[1:], "f:1: bad JSON: unexpected end of JSON input (JSON needs an object on each line"},
		{strings.ReplaceAll(j+j, "\n", "\r"), "f:1: bad JSON: invalid character '{' after top-level value (JSON needs"},
		{toUTF16(j, binary.LittleEndian), `f:1: bad JSON: invalid character '\x00'`},
		{y + y[:12], "f:2: bad YSON: "},
		{y + y[:12] + "\n" + y, "f:2: bad YSON"},
		{y + "#;", `f:2: "#" is not a YSON map`},
		{with(y, "=1", " 1"), "f:2: bad YSON"},
		{with(y, "=1", "="+strings.Repeat("9", 500)), "f:2: hit_time is bad YSON"},
		{with(y, "=1", "=-1"), `f:2: hit_time "-1" is not a whole number`},
		{with(y, "=1", "=%nan"), `f:2: hit_time "NaN" is not a whole number`},
		{with(y, "=a", "={b=c}"), "f:2: hit_id is a list or a map"},
		{y + "{a=b;", "f:2: bad YSON: "},
		{y + y[:len(y)-3], "f:2: bad YSON: "},
		{y + "<a=b>", "f:2: bad YSON"},
		{y + "<a=", "f:2: bad YSON: "},
		{bin + bin + bin[:len(bin)-3], "f:3: bad YSON: "},
		{bin + "{\x01\x02a=\x01\xfe\xff\xff\xff\x7f", "f:2: bad YSON: "},
		{strings.TrimSuffix(zip(j), "\x00"), "f:2: unexpected EOF"},
	} {
		name := nameFor(tc[0])
		if _, _, err := readAll(reader(name, tc[0], columns.Actions)); err == nil || !strings.HasPrefix(err.Error(), name+tc[1][1:]) {
			t.Errorf("%q: error %v, want %s", tc[0], err, tc[1])
		}
	}
}

func TestFormatComesFromTheNameAndThenTheFlag(t *testing.T) {
	const j, y = `{"hit_id":"a","hit_time":1}`, `{hit_id=a;hit_time=1}`
	for _, tc := range []struct {
		name, text string
		flag       bool
	}{
		{"f.YSON", y, false}, {"f.yson.gz", zip(y), false}, {"stdin", y, true}, {"f.gz", zip(y), true},
		{"f.log", j, false}, {"f.jsonl", j, true}, {"f.ndjson.gz", zip(j), true},
	} {
		r, err := NewReader(tc.name, strings.NewReader(tc.text), columns.Hits, tc.flag)
		if err != nil {
			t.Fatal(err)
		}
		if rows, _, err := readAll(r); len(rows) != 1 || err != nil {
			t.Errorf("%s: %d rows, error %v", tc.name, len(rows), err)
		}
	}
	if _, err := NewReader("f.gz", strings.NewReader(j), columns.Hits, false); err == nil || !strings.Contains(err.Error(), "not gzip") {
		t.Errorf("text that is named .gz: %v", err)
	}
}

func TestEndlessRowIsRefused(t *testing.T) {
	letters := bytes.Repeat([]byte("x"), 64<<10)
	for name, start := range map[string]string{"f": `{"hit_id":"`, "f.yson": `{hit_id="`} {
		read := 0
		endless := ReadFunc(func(p []byte) (int, error) {
			n := copy(p, letters)
			read += n
			return n, nil
		})
		_, _, err := readAll(open(name, io.MultiReader(strings.NewReader(start), endless), columns.Hits))
		if err == nil || !strings.HasPrefix(err.Error(), name+":1: the row is over 16 MB") || read > maxRow+2*len(letters) {
			t.Errorf("%s: error %v after %d bytes", start, err, read)
		}
	}
}

func TestReadErrorIsNotAnEnd(t *testing.T) {
	const text = `{"hit_id":"a","hit_time":1}` + "\n"
	for n := range len(text) + 1 {
		failed := false
		once := ReadFunc(func([]byte) (int, error) {
			if failed {
				return 0, io.EOF
			}
			failed = true
			return 0, io.ErrClosedPipe
		})
		if _, _, err := readAll(open("f", io.MultiReader(strings.NewReader(text[:n]), once), columns.Hits)); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("after %d bytes: error %v", n, err)
		}
	}
}

// Whatever the standard encoders write comes back, from the start or from any row's position.
func TestRoundTripAndResume(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		format := rapid.SampledFrom([]string{"json", "utf-16", "text", "pretty", "binary"}).Draw(t, "format")
		formatOf := map[string]yson.Format{"text": yson.FormatText, "pretty": yson.FormatPretty, "binary": yson.FormatBinary}
		ysonFormat, isYSON := formatOf[format]
		texts := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("{}[]<>;#=:,\"\\\n\r\x01\x03"))))
		if isYSON {
			texts = rapid.OneOf(texts, rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
		}
		var want []columns.Row
		var text string
		for range rapid.IntRange(1, 5).Draw(t, "rows") {
			row := columns.Row{HitID: texts.Draw(t, "id"), HitTime: rapid.Uint64().Draw(t, "time"), Payload: texts.Draw(t, "payload")}
			row.Time = row.HitTime
			want = append(want, row)
			m := map[string]any{"hit_id": row.HitID, "hit_time": row.HitTime, "hit_payload": row.Payload,
				"?" + texts.Draw(t, "name"): []any{rapid.Float64().Draw(t, "float"), texts.Draw(t, "extra")}}
			if isYSON {
				text += toYSON(ysonFormat, m)
			} else {
				b, _ := json.Marshal(m)
				text += string(b) + "\r\n"
			}
		}
		if format == "utf-16" {
			text = toUTF16(bom+text, binary.LittleEndian)
		}
		name := map[bool]string{true: "f.yson", false: "f"}[isYSON]
		got, end, err := readAll(reader(name, text, columns.Hits))
		if diff := cmp.Diff(want, cells(got)); diff != "" || err != nil {
			t.Fatalf("error %v, rows (-want +got):\n%s", err, diff)
		}

		i := rapid.IntRange(0, len(got)-1).Draw(t, "resume after")
		r := reader(name, text, columns.Hits)
		if err := r.Resume(got[i].After); err != nil {
			t.Fatal(err)
		}
		rest, restEnd, err := readAll(r)
		if diff := cmp.Diff(got[i+1:], rest, cmpopts.EquateEmpty()); diff != "" || err != nil || restEnd != end {
			t.Fatalf("error %v, end %v for %v, rows (-want +got):\n%s", err, restEnd, end, diff)
		}
	})
}

func FuzzReader(f *testing.F) {
	f.Add(`{"hit_id":"a\n","x":[{"y":1}],"hit_time":1e3}` + "\n")
	f.Add(`<a=b>#;{hit_id="a\x01";x=<y=1>[{}];hit_time=1u};`)
	f.Add(toYSON(yson.FormatBinary, map[string]any{"hit_id": "a", "hit_time": 1, "x": 1.5, "hit_payload": true}))
	f.Fuzz(func(t *testing.T, text string) {
		name := strings.TrimSuffix(nameFor(text), ".gz")
		whole, _, err := readAll(reader(name, text, columns.Hits))
		if err != nil && !strings.HasPrefix(err.Error(), name+":") {
			t.Errorf("error %q names no place", err)
		}
		split, _, splitErr := readAll(open(name, iotest.OneByteReader(strings.NewReader(text)), columns.Hits))
		if diff := cmp.Diff(whole, split); diff != "" || (err == nil) != (splitErr == nil) {
			t.Errorf("errors %v and %v; rows read a byte at a time differ:\n%s", err, splitErr, diff)
		}
	})
}
