package servertest

import (
	"errors"
	"strings"
	"testing"
	"time"

	"cmpd/internal/format/jsonval"
)

// Must gives the value, and panics if there is an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Eventually waits until something holds. It asks less often where asking takes long.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(5 * time.Minute) // on a busy machine, init alone takes minutes for a large provider
	for asked := time.Now(); !holds(); asked = time.Now() {
		if asked.After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(min(10*time.Millisecond+8*time.Since(asked), 250*time.Millisecond))
	}
}

// Contains fails unless the text has each of the parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, jsonval.Shorten(text, 3000))
		}
	}
}

// Lacks fails if the text has one of the parts.
func Lacks(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s shows %q: %s", what, part,
				text[max(0, strings.Index(text, part)-200):min(len(text), strings.Index(text, part)+200)])
		}
	}
}

// Equal fails unless got, as text or else as JSON, is want.
func Equal(t testing.TB, got any, want string) {
	t.Helper()
	if text := jsonval.Text(got); text != want {
		t.Errorf("got  %s\nwant %s", jsonval.Shorten(text, 3000), want)
	}
}

// NoErrors ends the test if any of them is an error.
func NoErrors(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}
