package input

import (
	"bytes"
	"compress/gzip"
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
)

// readAll returns the rows before the end or an error, and the last position.
func readAll(r *Reader) (rows []Row, end Position, err error) {
	for {
		row, err := r.Next()
		if errors.Is(err, io.EOF) {
			return rows, row.After, nil
		} else if err != nil {
			return rows, Position{}, err
		}
		rows = append(rows, row)
	}
}

func reader(table Table, s string) *Reader { return NewReader("f", strings.NewReader(s), table) }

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

var ignorePlace = cmpopts.IgnoreFields(Row{}, "Line", "After")

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const (
		a     = `{"hit_id":"я😀","hit_time":1000,"action_time":1002,"is_click":false}`
		b     = `{"hit_id":"7","hit_time":1000,"action_time":1005,"is_click":true}`
		clean = a + "\n" + b + "\n"
		ya    = `{"hit_id"="\xD1\x8F😀";"hit_time"=1000u;"action_time"=1002u;"is_click"=%false;}`
		yb    = `{hit_id=7; hit_time=1000; action_time=1005.0; is_click=%true}`
	)
	want := []Row{{HitID: "я😀", HitTime: 1000, Time: 1002}, {HitID: "7", HitTime: 1000, Time: 1005, IsClick: true}}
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
		"CR":               {replace("\n", "\r"), [2]int64{1, 2}},
		"blank lines":      {"\n \t\r\n" + a + " \n\n" + b + "\n\n", [2]int64{3, 5}},
		"spaces":           {replace(":", " : ", ",", "\t, ", "{", " { ", "}", " } "), [2]int64{1, 2}},
		"extra columns":    {replace("{", `{"a=b":{"hit_id":["}\"",1]},"n":-1e3,"HitID":"other","hit_payload":[],"`+"\xe9\":\"\xe9\","), [2]int64{1, 2}},
		"letter case":      {replace("hit_id", "HIT_ID", "hit_time", "hitTime", "action_time", "Action Time", "is_click", `is\u005fclick`), [2]int64{1, 2}},
		"quoted":           {replace("1000", `"1000"`, "1002", `" 1002 "`, "false", `"FALSE"`, "true", `"True"`), [2]int64{1, 2}},
		"other numbers":    {replace("1000", "1e3", "1002", "1002.0", "false", "0", "true", "1", `"7"`, "7"), [2]int64{1, 2}},
		"escapes":          {replace("я😀", `\u044f\ud83d\ude00`), [2]int64{1, 2}},
		"UTF-16LE":         {toUTF16(bom+clean, binary.LittleEndian), [2]int64{1, 2}},
		"UTF-16BE":         {toUTF16(bom+clean, binary.BigEndian), [2]int64{1, 2}},
		"UTF-16, no BOM":   {toUTF16(clean, binary.LittleEndian), [2]int64{1, 2}},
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
				got, _, err := readAll(NewReader("f", src, Actions))
				if diff := cmp.Diff(want, got, ignorePlace); diff != "" || err != nil {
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
	for text, want := range map[string]Row{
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
		got, _, err := readAll(reader(Hits, text))
		if diff := cmp.Diff([]Row{want}, got, ignorePlace); diff != "" || err != nil {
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
		{j + j[:20], "f:2: the row is cut short"},
		{j + j[:20] + "\n" + j, "f:2: the row is cut short"},
		{j + j[:14] + j, "f:2: bad JSON"},
		{with(j, "\n", ""), "f:2: bad JSON: \"{"},
		{with(j, `"hit_id":"a",`, ""), "f:2: hit_id is missing"},
		{with(j, `"a"`, "null"), "f:2: hit_id is missing"},
		{with(j, `"a"`, "1.0"), `f:2: hit_id "1.0" must be a string or an integer`},
		{with(j, `"a"`, `["a"]`), "f:2: hit_id is a list or a map"},
		{with(j, `"a"`, `"a","hit_id":"b"`), "f:2: hit_id comes twice"},
		{with(j, `"a"`, "\"\xe9\""), "f:2: hit_id is not UTF-8"},
		{with(j, `"a"`, `"\ud83d\\ufffd"`), `f:2: hit_id has a \u escape`},
		{with(j, `,"action_time":2`, ""), "f:2: action_time is missing"},
		{with(j, "1", "-1"), `f:2: hit_time "-1" is negative`},
		{with(j, "2", `"noon"`), `f:2: action_time "noon" is not a number`},
		{with(j, "2", `""`), `f:2: action_time "" is not a number`},
		{with(j, "2", `"NaN"`), `f:2: action_time "NaN" is not a number`},
		{with(j, "2", "true"), `f:2: action_time "true" is not a number`},
		{with(j, "2", "2.5"), `f:2: action_time "2.5" is not a whole number`},
		{with(j, "2", "18446744073709551616"), `f:2: action_time "18446744073709551616" is too large`},
		{with(j, "2", "1e999"), `f:2: action_time "1e999" is too large`},
		{with(j, "2", `2,"is_click":"maybe"`), `f:2: is_click "maybe" is neither`},
		{"hit_id,hit_time\n", `f:1: "hit_id,hit_time" is not a JSON object`},
		{"[" + j + "]", "f:1: a list, where a row should be"},
		{"{\n" + j[1:], "f:1: the row is cut short, or spread over lines"},
		{y + y[:12], "f:2: the row is cut short"},
		{y + y[:12] + "\n" + y, "f:2: the row is cut short"},
		{y + "#;", `f:2: "#" is not a YSON map`},
		{with(y, "=1", " 1"), "f:2: bad YSON"},
		{with(y, "=1", "="+strings.Repeat("9", 500)), `f:2: bad YSON: the number "` + strings.Repeat("9", 40) + `"...: value out of range`},
		{with(y, "=1", "=-1"), `f:2: hit_time "-1" is negative`},
		{with(y, "=1", "=%nan"), `f:2: hit_time "NaN" is not a number`},
		{with(y, "=a", "={b=c}"), "f:2: hit_id is a list or a map"},
		{with(y, "=a", `="\ud83d"`), `f:2: hit_id has a \u escape`},
		{bin + bin + bin[:len(bin)-3], "f:3: the row is cut short"},
		{bin + "{\x01\x02a=\x01\xfe\xff\xff\xff\x7f", "f:2: the row is over 16 MB"},
		{bin + "{\x01\x02a=\x06" + strings.Repeat("\xff", 9) + "\x02}", "f:2: bad YSON: a number has over 64 bits"},
		{toUTF16(j+j, binary.LittleEndian) + "{", "f:3: the UTF-16 text is cut short"},
		{toUTF16(j, binary.BigEndian) + "\xd8\x3d\x00a", "f:2: the UTF-16 text has half of a surrogate pair"},
		{"\xff\xfe\x00\x00{\x00\x00\x00", "f:1: the file is UTF-32"},
		{strings.TrimSuffix(zip(j), "\x00"), "f:2: unexpected EOF"},
	} {
		if _, _, err := readAll(reader(Actions, tc[0])); err == nil || !strings.HasPrefix(err.Error(), tc[1]) {
			t.Errorf("%q: error %v, want %s", tc[0], err, tc[1])
		}
	}
}

func TestEndlessRowIsRefused(t *testing.T) {
	letters := bytes.Repeat([]byte("x"), bufferSize)
	for _, start := range []string{`{"hit_id":"`, `{hit_id="`} {
		read := 0
		endless := readFunc(func(p []byte) (int, error) {
			n := copy(p, letters)
			read += n
			return n, nil
		})
		_, err := NewReader("f", io.MultiReader(strings.NewReader(start), endless), Hits).Next()
		if !errors.Is(err, errTooLong) || read > maxRow+2*bufferSize {
			t.Errorf("%s: error %v after %d bytes", start, err, read)
		}
	}
}

func TestReadErrorIsNotAnEnd(t *testing.T) {
	const text = `{"hit_id":"a","hit_time":1}` + "\n"
	for n := range len(text) + 1 {
		failed := false
		once := readFunc(func([]byte) (int, error) {
			if failed {
				return 0, io.EOF
			}
			failed = true
			return 0, io.ErrClosedPipe
		})
		if _, _, err := readAll(NewReader("f", io.MultiReader(strings.NewReader(text[:n]), once), Hits)); !errors.Is(err, io.ErrClosedPipe) {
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
		var want []Row
		var text string
		for range rapid.IntRange(1, 5).Draw(t, "rows") {
			row := Row{HitID: texts.Draw(t, "id"), HitTime: rapid.Uint64().Draw(t, "time"), Payload: texts.Draw(t, "payload")}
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
			text = toUTF16(text, binary.LittleEndian)
		}
		got, end, err := readAll(reader(Hits, text))
		if diff := cmp.Diff(want, got, ignorePlace); diff != "" || err != nil {
			t.Fatalf("error %v, rows (-want +got):\n%s", err, diff)
		}

		i := rapid.IntRange(0, len(got)-1).Draw(t, "resume after")
		r := reader(Hits, text)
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
		whole, _, err := readAll(reader(Hits, text))
		if err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Errorf("error %q names no place", err)
		}
		split, _, splitErr := readAll(NewReader("f", iotest.OneByteReader(strings.NewReader(text)), Hits))
		if diff := cmp.Diff(whole, split); diff != "" || (err == nil) != (splitErr == nil) {
			t.Errorf("errors %v and %v; rows read a byte at a time differ:\n%s", err, splitErr, diff)
		}
	})
}
