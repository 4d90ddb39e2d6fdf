package users

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sync/singleflight"

	"cmpd/internal/defs"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

const (
	shortestPassword = 8
	longestPassword  = 256
	rememberedFor    = 5 * time.Minute
)

// One answer for every cause, so that it doesn't tell which users exist.
var errWrongPassword = fault.New(fault.Unauthenticated, "the name or the password is not valid")

func passwordProblem(password string) string {
	switch length := utf8.RuneCountInString(password); {
	case length < shortestPassword || length > longestPassword:
		return fmt.Sprintf("a password has %d to %d characters", shortestPassword, longestPassword)
	case strings.ContainsFunc(password, unicode.IsControl):
		return "a password can't hold a line break or another control character"
	case strings.HasPrefix(password, tokenPrefix):
		return "a password can't start with " + tokenPrefix + ", as tokens do"
	}
	return ""
}

// hashToStore gives the previous hash if it is of the same password, which makes the definition unchanged.
func hashToStore(c *defs.Checker, password, previous string) string {
	if problem := passwordProblem(password); problem != "" {
		c.Add("password", "%s", problem)
		return ""
	}
	stored, _ := defs.Outside(c, "password", func(context.Context) (string, error) {
		if previous != "" && passwordMatches(password, previous) {
			return previous, nil
		}
		return hashPassword(password), nil
	})
	return stored
}

// passwordCache spares the hash for a client that sends its password with every request.
type passwordCache struct {
	salt     string
	checking singleflight.Group
	lock     sync.Mutex
	until    map[string]time.Time
}

func newPasswordCache() *passwordCache {
	return &passwordCache{salt: rand.Text(), until: map[string]time.Time{}}
}

func (m *passwordCache) key(parts ...string) string {
	return string(hash(fmt.Sprintf("%s%q", m.salt, parts)))
}

func (m *passwordCache) has(key string) bool {
	m.lock.Lock()
	defer m.lock.Unlock()
	return time.Now().Before(m.until[key])
}

func (m *passwordCache) add(key string) {
	m.lock.Lock()
	defer m.lock.Unlock()
	now := time.Now()
	maps.DeleteFunc(m.until, func(_ string, until time.Time) bool { return until.Before(now) })
	m.until[key] = now.Add(rememberedFor)
}

// verify checks a password as one throttled attempt, and audits a failure. user is nil if there is none of that name.
func (s *Service) verify(ctx context.Context, user *User, name, password, source string) (SignIn, error) {
	try := newAttempt(name, source)
	if err := try.admit(ctx, s.pool, true); err != nil {
		return SignIn{}, err
	}
	// A name that is no user's is not recorded: it is often a password, typed in the wrong field.
	who, stored, cause := auth.Caller{Source: source}, "", "there is no such user"
	if user != nil {
		who.Name, stored, cause = name, user.Password.value(), "it is not the user's"
	}
	if passwordMatches(password, stored) {
		if !user.Disabled {
			if err := markAttemptRight(ctx, s.pool, try); err != nil {
				return SignIn{}, err
			}
			return s.signIn(ctx, SignIn{passwordHash: stored}, name, source)
		}
		cause = "the user is disabled"
	}
	return SignIn{}, s.refuse(ctx, who, "password: "+cause, errWrongPassword)
}

// refuse audits a sign-in that was refused, and gives the refusal.
func (s *Service) refuse(ctx context.Context, who auth.Caller, cause string, refusal error) error {
	if err := audit.Record(context.WithoutCancel(ctx), s.pool, who, "sign-in failed", cause); err != nil {
		return err
	}
	return refusal
}

// findByTypedName forgives spaces round a name, and another letter case where that leaves no doubt. It gives the user,
// or nil, and one spelling of the name, so that varying it wins no further attempts at a password.
func (s *Service) findByTypedName(ctx context.Context, typed string) (*User, string, error) {
	typed = strings.TrimSpace(typed)
	user, err := s.find(ctx, s.pool, typed)
	if err != nil || user != nil {
		return user, typed, err
	}
	names, err := s.Users.Names(ctx, s.pool)
	if err != nil {
		return nil, "", err
	}
	typed = strings.ToLower(typed)
	names = slices.DeleteFunc(names, func(name string) bool { return strings.ToLower(name) != typed })
	if len(names) != 1 {
		return nil, typed, nil
	}
	user, err = s.find(ctx, s.pool, names[0])
	return user, names[0], err
}

func (s *Service) byPassword(ctx context.Context, name, password, source string) (SignIn, error) {
	user, name, err := s.findByTypedName(ctx, name)
	if err != nil {
		return SignIn{}, err
	}
	return s.verify(ctx, user, name, password, source)
}

// AuthenticateBasic finds the user behind a name and either a token or a password.
func (s *Service) AuthenticateBasic(ctx context.Context, name, secret, source string) (SignIn, error) {
	// The first token may be of any shape.
	in, err := s.Authenticate(ctx, secret, source)
	switch {
	case err == nil && strings.EqualFold(in.Name, strings.TrimSpace(name)),
		err != nil && fault.CodeOf(err) != fault.Unauthenticated:
		return in, err
	case err == nil, secret == "", strings.HasPrefix(secret, tokenPrefix):
		return SignIn{}, errWrongPassword
	}
	user, name, err := s.findByTypedName(ctx, name)
	if err != nil {
		return SignIn{}, err
	}
	if user != nil && !user.Disabled {
		in.passwordHash = user.Password.value()
	}
	key := s.passwords.key(name, secret, source, in.passwordHash)
	// Requests that come together are one attempt.
	_, err, _ = s.passwords.checking.Do(key, func() (any, error) {
		ctx := context.WithoutCancel(ctx)
		if s.passwords.has(key) {
			// Were a remembered password let past the throttle, guesses would be free.
			return nil, newAttempt(name, source).admit(ctx, s.pool, false)
		}
		verified, err := s.verify(ctx, user, name, secret, source)
		if err != nil {
			return nil, err
		}
		s.passwords.add(key)
		return nil, audit.Record(ctx, s.pool, verified.Caller, "sign in", "password, with Basic")
	})
	if err != nil {
		return SignIn{}, err
	}
	return s.signIn(ctx, in, name, source)
}

// PasswordChange asks for a new password.
type PasswordChange struct {
	Password    string `json:"password"`
	OldPassword string `json:"old_password,omitempty" doc:"Only an admin may leave it out."`
}

// SetPassword gives a user a new password, which ends their sessions.
func (s *Service) SetPassword(ctx context.Context, caller auth.Caller, name string, change PasswordChange) error {
	if err := s.requireSelfOrAdmin(ctx, caller, name); err != nil {
		return err
	}
	if problem := passwordProblem(change.Password); problem != "" {
		return fault.At("password", "%s", problem)
	}
	return s.updateUser(ctx, caller, name, change.Password, func(user *User, exists bool) error {
		switch {
		case !exists:
			return fault.New(fault.NotFound, "there is no User %q", name)
		case user.IdentityProvider != "":
			return fault.New(fault.Conflict, "%s signs in at %s, and has no password here", name, user.IdentityProvider)
		case change.OldPassword == "" && caller.Can(auth.Administer):
			return nil
		case user.Password == nil:
			return fault.New(fault.Forbidden, "%s has no password yet, and only an admin gives the first", name)
		case change.OldPassword == "":
			return fault.At("old_password", "this field is required")
		}
		_, err := s.verify(ctx, user, name, change.OldPassword, caller.Source)
		if fault.CodeOf(err) == fault.Unauthenticated {
			return fault.At("old_password", "this is not the present password")
		}
		return err
	})
}
