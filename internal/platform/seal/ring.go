package seal

import (
	"bytes"
	"crypto/cipher"
	"fmt"
	"slices"
)

const ringLabel = "keyring"

// ring is never changed once a Key has it.
type ring struct {
	digestKey []byte
	// keys has the current one, then those that it replaced. These are kept so that no value can be left unreadable.
	keys []serverKey
}

type serverKey struct {
	raw, mark []byte
	aead      cipher.AEAD
}

func newServerKey(raw []byte) serverKey {
	return serverKey{raw, append([]byte{sealedFormat}, mac(raw, []byte("id"))[:markSize-1]...), newCipher(raw)}
}

func (s serverKey) head(own []byte) []byte { return s.aead.Seal(slices.Clone(s.mark), nil, own, nil) }

func (r *ring) find(sealed []byte) int {
	return slices.IndexFunc(r.keys, func(key serverKey) bool { return bytes.HasPrefix(sealed, key.mark) })
}

func (k *Key) current() serverKey { return k.ring.Load().keys[0] }

func (k *Key) ownKey(sealed []byte) ([]byte, error) {
	if len(sealed) < HeadSize {
		return nil, ErrWrongKey
	}
	if k.CatchUp != nil && k.ring.Load().find(sealed) < 0 {
		k.CatchUp(true)
	}
	r := k.ring.Load()
	i := r.find(sealed)
	if i < 0 {
		return nil, ErrWrongKey
	}
	return r.keys[i].aead.Open(nil, nil, sealed[markSize:HeadSize], nil)
}

// Reseal gives the head that puts a value under the current key, in place of the one that it has.
func (k *Key) Reseal(head []byte) ([]byte, error) {
	own, err := k.ownKey(head)
	if err != nil {
		return nil, err
	}
	return k.current().head(own), nil
}

// Pack seals what has to be stored beside the values: the key of the digests, and the keys that this one replaced.
func (k *Key) Pack() []byte {
	r := k.ring.Load()
	plain := slices.Clone(r.digestKey)
	for _, key := range r.keys[1:] {
		plain = append(plain, key.raw...)
	}
	return k.Seal(ringLabel, plain)
}

// Unpack takes in what Pack made.
func (k *Key) Unpack(packed []byte) error {
	plain, err := k.Open(ringLabel, packed)
	if err != nil {
		return err
	}
	r := &ring{digestKey: plain[:keySize], keys: []serverKey{k.current()}}
	for raw := range slices.Chunk(plain[keySize:], keySize) {
		r.keys = append(r.keys, newServerKey(raw))
	}
	k.ring.Store(r)
	return nil
}

// Replace has this key open all that the old one does, and give the same digests.
func (k *Key) Replace(old *Key) error {
	r := old.ring.Load()
	if r.find(k.Mark()) >= 0 {
		return fmt.Errorf("the key %s has been used here before: make a new one with: openssl rand -base64 32", k.ID())
	}
	k.ring.Store(&ring{digestKey: r.digestKey, keys: append([]serverKey{k.current()}, r.keys...)})
	return nil
}

// Become turns this key into one that has replaced it, for all who share it.
func (k *Key) Become(next *Key) error {
	r := next.ring.Load()
	if i := r.find(k.Mark()); i < 0 || !bytes.Equal(r.keys[i].raw, k.current().raw) {
		return fmt.Errorf("the key %s does not follow from the key %s", next.ID(), k.ID())
	}
	k.ring.Store(r)
	return nil
}
