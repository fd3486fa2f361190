package jsonl_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const a, b, c = `{"order":"a","unix":100}`, `{"order":"b","unix":200}`, `{"order":"c","unix":300}`

// run joins some orders with no payments, and returns the results or the error's text.
func run(t *testing.T, dir, orders string) string {
	check(os.WriteFile(filepath.Join(dir, "orders.jsonl"), []byte(orders), 0o600))
	check(os.WriteFile(filepath.Join(dir, "payments.jsonl"), nil, 0o600))
	if err := findUnpaid(t.Context(), dir); err != nil {
		return strings.ReplaceAll(err.Error(), dir+string(filepath.Separator), "")
	}
	results, err := os.ReadFile(filepath.Join(dir, "unpaid.jsonl"))
	check(err)
	return string(results)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean, failed = a + "\n" + b + "\n", "join: read the left input: orders.jsonl:"
	for text, want := range map[string]string{
		clean:                                clean,
		a + "\n" + b:                         clean,
		"\uFEFF" + a + "\r\n" + b + "\r\n":   clean,
		"\n " + a + " \n\t\n" + b + "\n\n\n": clean,
		a + "\n\n" + b[:9]:                   failed + "3: unexpected end of JSON input",
		`{"id":"a","unix":1}`:                failed + "1: the row's key is empty",
		a + "\nnull":                         failed + "2: the value is null",
		`{"order":"` + "\xe9" + `"}`:         failed + "1: the text is not UTF-8; save the file in that encoding",
		"\xff\xfe{\x00}\x00":                 failed + "1: the text is not UTF-8; save the file in that encoding",
	} {
		if diff := cmp.Diff(want, run(t, t.TempDir(), text)); diff != "" {
			t.Errorf("%q: %s", text, diff)
		}
	}
}

func TestAStrayTimeMakesNoOtherRowLate(t *testing.T) {
	for stray := range 20 {
		var orders, payments strings.Builder
		for i := range 20 {
			if i == stray {
				payments.WriteString(`{"order":"stray","unix":1000000}` + "\n")
			}
			fmt.Fprintf(&orders, `{"order":"%d","unix":%d}`+"\n", i, 1000*i)
			fmt.Fprintf(&payments, `{"order":"%d","unix":%d}`+"\n", i, 1000*i+10)
		}
		dir := t.TempDir()
		check(os.WriteFile(filepath.Join(dir, "orders.jsonl"), []byte(orders.String()), 0o600))
		check(os.WriteFile(filepath.Join(dir, "payments.jsonl"), []byte(payments.String()), 0o600))
		err := findUnpaid(t.Context(), dir)
		if unpaid, _ := os.ReadFile(filepath.Join(dir, "unpaid.jsonl")); err != nil || len(unpaid) > 0 {
			t.Errorf("with the stray before line %d, the error is %v and the unpaid are %q", stray+1, err, unpaid)
		}
	}
}

func TestASecondRunChecksItsFiles(t *testing.T) {
	const orders = "\uFEFF" + a + "\r\n" + b + "\r\n"
	for _, tc := range []struct{ orders, results, want string }{
		{orders, a + "\n" + b + "\n" + c[:5], a + "\n" + b + "\n"},
		{orders, a, "unpaid.jsonl has 24 bytes, and so has lost results: it had 50 at the last commit"},
		{a, orders, "orders.jsonl:2: the file has changed since this line was read from it"},
		{"\uFEFF" + a + "\r\n" + c + "\r\n", orders, "orders.jsonl:2: the file has changed"},
		{orders + c, orders, "an earlier run has read the inputs to their ends"},
	} {
		dir := t.TempDir()
		run(t, dir, orders)
		check(os.WriteFile(filepath.Join(dir, "unpaid.jsonl"), []byte(tc.results), 0o600))
		if got := run(t, dir, tc.orders); !strings.Contains(got, tc.want) || tc.want[0] == '{' && got != tc.want {
			t.Errorf("got %q, want %q", got, tc.want)
		}
	}
}
