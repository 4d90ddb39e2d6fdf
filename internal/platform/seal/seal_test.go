package seal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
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
