package seal

import "cmpd/internal/format/jsonval"

// Mask stands where a secret would.
const Mask = "(sensitive)"

// Handle stands for a secret JSON value. It prints and encodes as Mask, and no text decodes
// into one, so a requester can't forge it.
type Handle struct {
	// A function, so that not even %#v or reflection shows the value.
	reveal func() any
}

// Hide wraps a value in a handle.
func Hide(value any) Handle {
	plain := Reveal(value)
	return Handle{reveal: func() any { return plain }}
}

// Reveal copies a value with each handle in it replaced by its secret.
func Reveal(value any) any {
	return jsonval.Map(value, func(leaf any) any {
		if handle, ok := leaf.(Handle); ok {
			return handle.reveal()
		}
		return leaf
	})
}

// HasSecret reports whether a value is or holds a handle.
func HasSecret(value any) bool {
	found := false
	jsonval.Walk(value, func(leaf any) {
		_, ok := leaf.(Handle)
		found = found || ok
	})
	return found
}

func (Handle) String() string { return Mask }

// MarshalJSON encodes the mask.
func (Handle) MarshalJSON() ([]byte, error) { return []byte(`"` + Mask + `"`), nil }
