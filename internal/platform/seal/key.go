// Package seal keeps secrets secret: encrypted at rest, as handles in memory, and out of text.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"cmpd/internal/format/jsonval"
)

// Each value is encrypted under a key of its own. Its head holds the format, the id of the server's key, and its own
// key encrypted under that. So a rotation rewrites heads only, and needs to know no label.
const (
	keySize      = 32
	sealedFormat = 1
	markSize     = 1 + 4
	// HeadSize is the length of a sealed value's head.
	HeadSize = markSize + 12 + keySize + 16
)

// ErrWrongKey says that a value was sealed under another key.
var ErrWrongKey = errors.New("it was encrypted with another key")

// Key encrypts values with AES-256-GCM. It also opens those of the keys that it has replaced.
type Key struct {
	// CatchUp, if it is set before the key is shared, is called ahead of each Seal, and with true for a value of an
	// unknown key. It may have this key Become its successor.
	CatchUp func(behind bool)
	ring    atomic.Pointer[ring]
}

// GenerateKey makes a new key, in the form that ParseKey reads.
func GenerateKey() string { return base64.StdEncoding.EncodeToString(randomKey()) }

func randomKey() []byte {
	raw := make([]byte, keySize)
	rand.Read(raw)
	return raw
}

// ParseKey reads 32 bytes in base64. Its digests are its own until Unpack gives it the stored key for those.
func ParseKey(text string) (*Key, error) {
	raw, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	if err != nil || len(raw) != keySize {
		return nil, errors.New("the key must be 32 bytes in base64; make one with: openssl rand -base64 32")
	}
	key := &Key{}
	key.ring.Store(&ring{digestKey: randomKey(), keys: []serverKey{newServerKey(raw)}})
	return key, nil
}

// Text gives the key as ParseKey reads it.
func (k *Key) Text() string { return base64.StdEncoding.EncodeToString(k.current().raw) }

// ID names the key, and tells nothing of it.
func (k *Key) ID() string { return KeyID(k.Mark()) }

// Mark is what each value under this key starts with.
func (k *Key) Mark() []byte { return slices.Clone(k.current().mark) }

// MarkOf gives the Mark of the key that a value was sealed under.
func MarkOf(sealed []byte) []byte { return sealed[:min(markSize, len(sealed))] }

// KeyID names the key that a value was sealed under.
func KeyID(sealed []byte) string {
	return strings.TrimPrefix(hex.EncodeToString(MarkOf(sealed)), fmt.Sprintf("%02x", sealedFormat))
}

// newCipher can't fail on a key of keySize.
func newCipher(raw []byte) cipher.AEAD {
	block, _ := aes.NewCipher(raw)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

func mac(key, data []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write(data)
	return h.Sum(nil)
}

// Digest hashes data that may hold a guessable secret, so that the hash can be stored. A rotation doesn't change it.
func (k *Key) Digest(data []byte) []byte { return mac(k.ring.Load().digestKey, data) }

// Seal encrypts plain. It opens only under the same label, so one row can't be passed off as another.
func (k *Key) Seal(label string, plain []byte) []byte {
	if k.CatchUp != nil {
		k.CatchUp(false)
	}
	own := randomKey()
	return newCipher(own).Seal(k.current().head(own), nil, plain, []byte(label))
}

// Open decrypts what Seal made.
func (k *Key) Open(label string, sealed []byte) (plain []byte, err error) {
	own, err := k.ownKey(sealed)
	if err != nil {
		return nil, fmt.Errorf("decrypting %s: %w", label, err)
	}
	plain, err = newCipher(own).Open(nil, nil, sealed[HeadSize:], []byte(label))
	if err != nil {
		return nil, fmt.Errorf("decrypting %s: %w", label, err)
	}
	return plain, nil
}

// SealJSON encrypts a value as JSON.
func (k *Key) SealJSON(label string, value any) ([]byte, error) {
	plain, err := jsonval.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", label, err)
	}
	return k.Seal(label, plain), nil
}

// OpenJSON decrypts what SealJSON made. It leaves into alone if nothing was stored.
func (k *Key) OpenJSON(label string, sealed []byte, into any) error {
	if sealed == nil {
		return nil
	}
	plain, err := k.Open(label, sealed)
	if err != nil {
		return err
	}
	return jsonval.Unmarshal(plain, into)
}
