package users

import (
	"context"
	"net/netip"
	"time"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// How many wrong passwords are taken within the window. The limit for a user is several times that for one address,
// and spares the addresses that they have signed in from, so that a stranger can't lock them out.
const (
	attemptWindow     = 5 * time.Minute
	perUserAndAddress = 10
	perUser           = 50
	perAddress        = 100
)

// Network gives what counts as one address: for IPv6, the /64 that one machine commonly has to itself.
func Network(source string) string {
	if address, err := netip.ParseAddr(source); err == nil && address.Is6() {
		return netip.PrefixFrom(address, 64).Masked().String()
	}
	return source
}

// attempt is one try of a password. It counts as wrong until it has succeeded, so that many at once gain nothing.
type attempt struct {
	id       string
	userHash []byte
	address  string
}

func newAttempt(name, source string) attempt {
	return attempt{postgres.NewID(), hash(name), Network(source)}
}

// admit is a Throttled error if a limit has been reached. Otherwise it records the attempt, if record is set.
func (a attempt) admit(ctx context.Context, db postgres.DB, record bool) error {
	wait, err := admitAttempt(ctx, db, a, record)
	if err != nil {
		return err
	}
	if wait != nil {
		return fault.Wait(min(*wait, attemptWindow), "there have been too many wrong passwords")
	}
	return nil
}
