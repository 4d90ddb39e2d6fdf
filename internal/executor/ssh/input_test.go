package ssh

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"cmpd/internal/executor"
)

func TestAnAddressHasAUserAndNoPassword(t *testing.T) {
	for text, want := range map[string]Address{
		"ssh://deploy@TF.example.com":      {"deploy", "tf.example.com", "22", ""},
		"ssh://a%40b@[::1]:2222/var/lib/":  {"a@b", "::1", "2222", "/var/lib"},
		"ssh://tf.example.com":             {},
		"ssh://deploy:hush@tf.example.com": {},
		"ssh://deploy@host:70000":          {},
		"ssh://deploy@host:hush":           {},
		"ssh://deploy@host/a%0Ab":          {},
		"ssh://deploy@host?a=b":            {},
	} {
		got, err := ParseAddress(text)
		if got != want || (err == nil) != (want != Address{}) || err != nil && strings.Contains(err.Error(), "hush") {
			t.Errorf("%s is %#v: %v", text, got, err)
		}
	}
}

func TestAHostsOutputIsCapped(t *testing.T) {
	lines := [][]byte{[]byte("one"), []byte("two")}
	if _, err := checkLines(executor.Chunk{Lines: lines, Next: 16}, 10); err == nil {
		t.Error("lines were taken that their positions have no room for")
	}
	if _, err := checkLines(executor.Chunk{Lines: [][]byte{nil}, Next: 10}, 10); err == nil {
		t.Error("a line was taken that does not move the position")
	}
	got, err := checkLines(executor.Chunk{Lines: lines, Next: 17, Result: &executor.Result{}}, 10)
	if err != nil || len(got.Lines) != 2 || got.Result != nil {
		t.Errorf("got %v: %v", got, err)
	}
	got, err = checkLines(executor.Chunk{Lines: lines, Next: maxOutput + 1}, maxOutput-10)
	if err != nil || got.Next != pastOutput || !strings.Contains(string(got.Lines[0]), "The rest is left out") {
		t.Errorf("got %v: %v", got, err)
	}
}

func TestAHostsAnswersAreCapped(t *testing.T) {
	read := func(status, size int) error {
		body := strings.NewReader(`{"message":"` + strings.Repeat("a", size) + `"}`)
		return readReply(&http.Response{StatusCode: status, Body: io.NopCloser(body)}, 1<<20, new(struct{}))
	}
	if err := read(http.StatusOK, 1<<20); err == nil || !strings.Contains(err.Error(), "longer than 1 MB") {
		t.Errorf("got %v", err)
	}
	if err := read(http.StatusConflict, 1<<19); !isAnswer(err) || len(err.Error()) > maxMessage+100 {
		t.Errorf("the error has %d bytes", len(err.Error()))
	}
}
