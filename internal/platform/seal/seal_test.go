package seal

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"cmpd/internal/format/jsonval"
)

func TestSealedValueOpensOnlyWithItsKeyAndLabel(t *testing.T) {
	key, _ := ParseKey(GenerateKey())
	other, _ := ParseKey(GenerateKey())
	sealed := key.Seal("a", []byte("plain text"))
	if bytes.Contains(sealed, []byte("plain text")) {
		t.Fatal("the sealed value holds the plain text")
	}
	if plain, err := key.Open("a", sealed); err != nil || string(plain) != "plain text" {
		t.Fatalf("got %q, %v", plain, err)
	}
	if _, err := key.Open("b", sealed); err == nil {
		t.Error("it opened under another label")
	}
	if _, err := other.Open("a", sealed); !errors.Is(err, ErrWrongKey) {
		t.Errorf("another key gave %v", err)
	}
	if _, err := ParseKey("c2hvcnQ="); err == nil {
		t.Error("a short key was accepted")
	}
}

func TestHandleNeverPrintsItsValue(t *testing.T) {
	value := map[string]any{"k": Hide("hunter2")}
	encoded, _ := json.Marshal(value)
	if text := fmt.Sprintf("%v %+v %#v %s", value, value, value, encoded); strings.Contains(text, "hunter2") {
		t.Errorf("it leaked: %s", text)
	}
	if got := Reveal(value).(map[string]any)["k"]; got != "hunter2" {
		t.Errorf("revealed %v", got)
	}
}

func TestRedactorMasksByValue(t *testing.T) {
	var r Redactor
	r.Add([]any{"abc", "long-secret", "secret-tail", `say "hi" <now>`, "first line\nsecond line", "cafe\u0301-au-lait"})
	for text, want := range map[string]string{
		"abc":                       Mask,
		"abcd":                      "abcd",
		"x long-secret y":           "x " + Mask + " y",
		"long-secret-tail":          Mask,
		`"say \"hi\" <now>"`:        `"` + Mask + `"`,
		"out: second line":          "out: " + Mask,
		"a caf\u00e9-au-lait":       "a " + Mask,
		"?q=say+%22hi%22+%3Cnow%3E": "?q=" + Mask,
	} {
		if got := r.Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
	got, _ := json.Marshal(r.Value(map[string]any{
		"abc": []any{"abc", json.Number("1"), Hide(true)}, "long-secret": nil,
	}))
	if want := `{"(sensitive)":null,"abc":["(sensitive)",1,"(sensitive)"]}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOnlyTheSecretOfALoginIsMaskedByValue(t *testing.T) {
	var first, r Redactor
	first.Add(map[string]any{"user": "postgres", "db_port": json.Number("5432"), "password": "hunter2-hunter2"})
	first.Add(map[string]any{"user": "by-its-role", "admin": "another-role"})
	first.Add(map[string]any{"name": "not a plain name", "token_name": "with-token", "token": nil})
	first.AddAs("db_username", "administrator")
	first.Add(map[string]any{"user": "ghp_x9Kq2ZrT8m", "password": "x-oauth-basic"})
	first.Add(`{"username": "application", "password": "inside-json"}`)
	r.Add(first.Known())
	check := func(want map[string]string) {
		t.Helper()
		for text, want := range want {
			if got := r.Text(text); got != want {
				t.Errorf("Text(%q) = %q, want %q", text, got, want)
			}
		}
	}
	check(map[string]string{
		"postgres": "postgres", "5432": "5432", "postgres:hunter2-hunter2@postgres.db": "postgres:" + Mask + "@postgres.db",
		"ghp_x9Kq2ZrT8m@host": Mask + "@host", "application:inside-json": "application:" + Mask,
		"by-its-role": Mask, "not a plain name": Mask, "with-token": Mask,
		"administrator": Mask, "aws_iam_user.administrator": "aws_iam_user.administrator",
	})
	r.Add("postgres") // as a state marks an attribute that was made of it
	check(map[string]string{"postgres": Mask, "postgres.db": "postgres.db"})
}

func manyLines(count int) (secret string) {
	var lines strings.Builder
	for i := range count {
		fmt.Fprintf(&lines, "line of a key %x\n", sha256.Sum256(fmt.Append(nil, i)))
	}
	return lines.String()
}

func TestALongSecretIsMaskedWholeAndByTheLine(t *testing.T) {
	var r Redactor
	secret := manyLines(2000)
	r.Add([]any{secret, strings.Repeat("a", 100_000) + "b"})
	for text, want := range map[string]string{
		"<" + secret + ">":                        "<" + Mask + ">",
		"<" + jsonval.Quote(secret) + ">":         `<"` + Mask + `">`,
		strings.ReplaceAll(secret, "\n", "|"):     strings.Repeat(Mask+"|", 2000),
		"<" + strings.Repeat("a", 100_000) + "b>": "<" + Mask + ">",
	} {
		if got := r.Text(text); got != want {
			t.Errorf("got %.200q, want %.200q", got, want)
		}
	}
}

// The ratio is 10 where the time is linear.
func BenchmarkMaskingTenTimesTheLines(b *testing.B) {
	mask := func(count int) time.Duration {
		var r Redactor
		secret, start := manyLines(count), time.Now()
		r.Add(secret)
		for line := range strings.Lines(secret) {
			r.Text("(local-exec): " + line)
		}
		return time.Since(start)
	}
	var few, many time.Duration
	for b.Loop() {
		few, many = few+mask(1000), many+mask(10_000)
	}
	b.ReportMetric(float64(many)/float64(few), "ratio")
}

func FuzzRedactor(f *testing.F) {
	f.Add("long-secret", "secret-tail", "a long-secret-tail")
	f.Add(strings.Repeat("ab", 200), "line one\nline two", "ab")
	f.Fuzz(func(t *testing.T, first, second, text string) {
		var r Redactor
		r.Add([]any{first, second})
		masked := r.Text(text + first + text + second)
		for _, secret := range []string{first, second} {
			if len(secret) >= minEmbedded && !strings.ContainsAny(secret, "()") && !strings.Contains(Mask, secret) && strings.Contains(masked, secret) {
				t.Errorf("%q is left in %q", secret, masked)
			}
		}
	})
}
