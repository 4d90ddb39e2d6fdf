// Package seal keeps secrets secret: encrypted at rest, as handles in memory, and out of text.
package seal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/jsonval"
)

const (
	keySize      = 32
	sealedFormat = 1
)

// ErrWrongKey says that a value was sealed under another key.
var ErrWrongKey = errors.New("it was encrypted with another key")

// Key encrypts values with AES-256-GCM.
type Key struct {
	aead   cipher.AEAD
	macKey []byte
	// header starts each sealed value: the format, then four bytes that identify the key.
	header []byte
}

// GenerateKey makes a new key, in the form that ParseKey reads.
func GenerateKey() string {
	raw := make([]byte, keySize)
	rand.Read(raw)
	return base64.StdEncoding.EncodeToString(raw)
}

// ParseKey reads 32 bytes in base64.
func ParseKey(text string) (*Key, error) {
	raw, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	if err != nil || len(raw) != keySize {
		return nil, errors.New("the key must be 32 bytes in base64; make one with: openssl rand -base64 32")
	}
	block, err := aes.NewCipher(raw)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	return &Key{
		aead:   aead,
		macKey: mac(raw, []byte("digest")),
		header: append([]byte{sealedFormat}, mac(raw, []byte("id"))[:4]...),
	}, nil
}

func mac(key, data []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write(data)
	return h.Sum(nil)
}

// Digest hashes data that may hold a guessable secret, so that the hash can be stored.
func (k *Key) Digest(data []byte) []byte { return mac(k.macKey, data) }

// Seal encrypts plain. It opens only under the same label, so one row can't be passed off as another.
func (k *Key) Seal(label string, plain []byte) []byte {
	return k.aead.Seal(slices.Clone(k.header), nil, plain, []byte(label))
}

// Open decrypts what Seal made.
func (k *Key) Open(label string, sealed []byte) ([]byte, error) {
	body, ok := bytes.CutPrefix(sealed, k.header)
	if !ok {
		return nil, fmt.Errorf("decrypting %s: %w", label, ErrWrongKey)
	}
	plain, err := k.aead.Open(nil, nil, body, []byte(label))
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
