package users

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"runtime"
	"strings"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"
)

// cost is argon2id's. Each hash records its own, so that this one can be raised.
type cost struct {
	kibibytes, passes uint32
	lanes             uint8
}

var currentCost = cost{kibibytes: 19 << 10, passes: 2, lanes: 1}

const hashPrefix = "$argon2id$v=19$m=%d,t=%d,p=%d"

// hashing bounds the memory and the cores that a flood of attempts can take.
var hashing = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))

func (c cost) hash(password string, salt []byte) string {
	hashing <- struct{}{}
	defer func() { <-hashing }()
	// Keyboards differ in how they spell an accented letter.
	key := argon2.IDKey([]byte(norm.NFKC.String(password)), salt, c.passes, c.kibibytes, c.lanes, 32)
	encode := base64.RawStdEncoding.EncodeToString
	return fmt.Sprintf(hashPrefix+"$%s$%s", c.kibibytes, c.passes, c.lanes, encode(salt), encode(key))
}

func hashPassword(password string) string {
	salt := make([]byte, 16)
	rand.Read(salt)
	return currentCost.hash(password, salt)
}

// passwordMatches takes as long where there is no hash, so that the time does not tell which users exist.
func passwordMatches(password, stored string) bool {
	var c cost
	parts := strings.Split(stored, "$")
	if _, err := fmt.Sscanf(stored, hashPrefix, &c.kibibytes, &c.passes, &c.lanes); err != nil || len(parts) != 6 {
		hashPassword(password)
		return false
	}
	salt, _ := base64.RawStdEncoding.DecodeString(parts[4])
	return subtle.ConstantTimeCompare([]byte(c.hash(password, salt)), []byte(stored)) == 1
}
