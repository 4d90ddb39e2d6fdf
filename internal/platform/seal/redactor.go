package seal

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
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
	embedded finder
	// names are the texts that are known to name something, such as a login's user. Where one is a secret too, it is
	// masked only where it stands alone.
	names map[string]bool
	// added are the secrets as they were given.
	added []any
}

// Add makes each string and long number in a value a secret. Of a login, which is an object with a member such as
// password, it leaves out the members that only name something, such as user.
func (r *Redactor) Add(value any) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addValue(Reveal(value))
}

// AddAs is Add for the value of a variable. If that is a user's name, it is masked only where it stands alone.
func (r *Redactor) AddAs(variable string, value any) {
	if userKey.MatchString(variable) {
		r.Add(loginOf(value))
	}
	r.Add(value)
}

var (
	userKey   = regexp.MustCompile(`(?i)(^|[_-])user(_?name)?$`)
	nameKey   = regexp.MustCompile(`(?i)(^|[_-])(user|(user|host|db)?name|login|host|port|database|engine|region)$`)
	secretKey = regexp.MustCompile(`(?i)pass|pwd|secret|token|key`)
	// plainName matches words and short numbers. An access token is often given as a user's name.
	plainName = regexp.MustCompile(`^([a-zA-Z][a-z]{0,19})?\d{0,5}([._@-]([a-zA-Z][a-z]{0,19})?\d{0,5}){0,7}$`)
)

func loginOf(user any) map[string]any { return map[string]any{"user": user, "password": nil} }

func (r *Redactor) addValue(value any) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			r.addValue(item)
		}
	case map[string]any:
		r.addObject(v)
	case string, json.Number:
		text := jsonval.Text(v)
		if text == "" || r.whole[text] {
			return
		}
		if _, isText := v.(string); isText {
			r.added = append(r.added, v)
			r.addSpellings(text)
			r.addMembersOf(text)
		} else if len(text) >= minDigits {
			r.added = append(r.added, v)
			r.add(text)
		}
	}
}

// addMembersOf takes the passwords out of a secret that is a JSON object, as a template would with jsondecode.
func (r *Redactor) addMembersOf(text string) {
	var object map[string]any
	if !strings.HasPrefix(text, "{") || json.Unmarshal([]byte(text), &object) != nil {
		return
	}
	for key, member := range object {
		if secret, _ := member.(string); len(secret) >= minEmbedded && secretKey.MatchString(key) {
			r.addValue(secret)
		}
	}
}

func (r *Redactor) addObject(object map[string]any) {
	isLogin := slices.ContainsFunc(slices.Collect(maps.Keys(object)), secretKey.MatchString)
	for key, member := range object {
		if !isLogin || !nameKey.MatchString(key) || secretKey.MatchString(key) {
			r.addValue(member)
		} else if text := jsonval.Text(member); !plainName.MatchString(text) {
			r.addValue(member)
		} else if !r.names[text] {
			if r.names == nil {
				r.names = map[string]bool{}
			}
			r.names[text], r.added = true, append(r.added, loginOf(text))
		}
	}
}

// AddHandles adds only those parts of a value that are handles.
func (r *Redactor) AddHandles(value any) {
	jsonval.Walk(value, func(leaf any) {
		if secret, ok := leaf.(Handle); ok {
			r.Add(secret)
		}
	})
}

// Known gives the secrets, for a later Add.
func (r *Redactor) Known() []any {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Clone(r.added)
}

// addSpellings also adds the forms in which the engine and providers print a secret: normalized,
// quoted once or twice, in base64, in a URL, and a line at a time.
func (r *Redactor) addSpellings(secret string) {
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
	if r.whole[secret] {
		return
	}
	if r.whole == nil {
		r.whole = map[string]bool{}
	}
	r.whole[secret] = true
	if len(secret) >= minEmbedded {
		r.embedded.add(secret)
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

// maskEmbedded gives secrets that overlap one mask, so that no part of either is left.
func (r *Redactor) maskEmbedded(text string) string {
	var out strings.Builder
	done := 0
	for start, end := range r.embedded.in(text, r.names) {
		if start >= done {
			out.WriteString(text[done:start])
			out.WriteString(Mask)
		}
		done = max(done, end)
	}
	if done == 0 {
		return text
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
