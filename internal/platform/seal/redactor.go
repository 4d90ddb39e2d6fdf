package seal

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"

	"cmpd/internal/format/jsonval"
)

// minEmbedded is the length from which a secret is masked inside other text. Masking every "a" or
// "true" would ruin the text, and show what the secret is.
const minEmbedded = 8

// minDigits is the length from which a number is masked by its value.
// Shorter ones are counts and ports, and stand everywhere.
const minDigits = 4

// Redactor masks known secrets by their value. The zero value knows none, and nil learns none, so it masks only
// handles. It is safe for concurrent use.
type Redactor struct {
	mu       sync.RWMutex
	whole    map[string]bool
	embedded []string
	// added are the secrets as they were given.
	added []any
}

// Add makes each string and long number in a value a secret.
func (r *Redactor) Add(value any) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	jsonval.Walk(Reveal(value), func(leaf any) {
		if text := jsonval.Text(leaf); text != "" && !r.whole[text] {
			r.added = append(r.added, leaf)
		}
		switch v := leaf.(type) {
		case string:
			r.addSpellings(v)
		case json.Number:
			if len(v) >= minDigits {
				r.add(string(v))
			}
		}
	})
}

// Known gives the secrets, for a later Add.
func (r *Redactor) Known() []any {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.DeleteFunc(slices.Clone(r.added), func(leaf any) bool { return !r.whole[jsonval.Text(leaf)] })
}

// addSpellings also adds the forms in which the engine and providers print a secret: normalized,
// quoted once or twice, in base64, in a URL, and a line at a time.
func (r *Redactor) addSpellings(secret string) {
	if r.whole[secret] {
		return
	}
	r.add(secret)
	secret = norm.NFC.String(secret)
	r.add(secret)
	if len(secret) < minEmbedded {
		return
	}
	for _, once := range escapings(secret) {
		r.add(once)
		for _, twice := range escapings(once) {
			r.add(twice)
		}
	}
	r.add(base64.RawStdEncoding.EncodeToString([]byte(secret)))
	r.add(url.QueryEscape(secret))
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= minEmbedded {
			r.add(line)
		}
	}
}

func escapings(text string) []string {
	forHTML, _ := json.Marshal(text)
	all := []string{string(forHTML), jsonval.Quote(text), strconv.Quote(text)}
	for i, quoted := range all {
		all[i] = quoted[1 : len(quoted)-1]
	}
	return all
}

func (r *Redactor) add(secret string) {
	if secret == "" || r.whole[secret] {
		return
	}
	if r.whole == nil {
		r.whole = map[string]bool{}
	}
	r.whole[secret] = true
	if len(secret) >= minEmbedded {
		r.embedded = append(r.embedded, secret)
	}
}

// Text masks the secrets in text.
func (r *Redactor) Text(text string) string {
	if r == nil {
		return text
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.whole[text] {
		return Mask
	}
	return r.maskEmbedded(text)
}

// maskEmbedded finds every match before it replaces any, so that no part of two overlapping secrets is left.
func (r *Redactor) maskEmbedded(text string) string {
	type span struct{ start, end int }
	var spans []span
	for _, secret := range r.embedded {
		for from := 0; ; {
			i := strings.Index(text[from:], secret)
			if i < 0 {
				break
			}
			spans = append(spans, span{from + i, from + i + len(secret)})
			from += i + len(secret)
		}
	}
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for _, s := range spans {
		if s.start >= done {
			out.WriteString(text[done:s.start])
			out.WriteString(Mask)
		}
		done = max(done, s.end)
	}
	out.WriteString(text[done:])
	return out.String()
}

// Value copies a JSON value with its handles and secrets masked, string by string, so that it still encodes.
func (r *Redactor) Value(value any) any {
	if r == nil {
		return jsonval.Map(value, r.leaf)
	}
	return jsonval.MapWithKeys(value, r.leaf, func(key string) string {
		r.mu.RLock()
		defer r.mu.RUnlock()
		return r.maskEmbedded(key)
	})
}

func (r *Redactor) leaf(leaf any) any {
	switch v := leaf.(type) {
	case Handle:
		return Mask
	case string:
		return r.Text(v)
	case json.Number:
		if len(v) >= minDigits && r.Text(string(v)) == Mask {
			return Mask
		}
	}
	return leaf
}
