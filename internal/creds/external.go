package creds

import (
	"context"
	"errors"
	"maps"
	"net/url"

	"cmpd/internal/defs"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Unread is a credential with the secret stores of its fields. Reading it takes no database, so that can wait
// until a transaction has ended. The zero value is no credential.
type Unread struct {
	credential *Credential
	stores     map[string]*Store
}

// Locate finds the stores of a credential, which may be nil.
func (s *Service) Locate(ctx context.Context, db postgres.DB, credential *Credential) (unread Unread, err error) {
	if credential == nil {
		return unread, nil
	}
	unread = Unread{credential, map[string]*Store{}}
	for _, field := range credential.Fields {
		if at := field.external; at != nil && unread.stores[at.Store] == nil {
			if unread.stores[at.Store], err = s.Stores.Get(ctx, db, at.Store); err != nil {
				return Unread{}, err
			}
		}
	}
	return unread, nil
}

// Read gives a copy of the credential with today's value in each external field.
func (u Unread) Read(ctx context.Context) (*Credential, error) {
	if len(u.stores) == 0 {
		return u.credential, nil
	}
	sessions := vaultSessions{}
	defer sessions.end(ctx)
	read := *u.credential
	read.Fields = maps.Clone(read.Fields)
	for _, name := range defs.Keys(read.Fields) {
		at := read.Fields[name].external
		if at == nil {
			continue
		}
		value, err := sessions.read(ctx, u.stores[at.Store], *at)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			return nil, fault.New(fault.Unavailable, "the field %s of the credential %s: reading %s: %s",
				name, read.Name, at, err)
		}
		read.Fields[name] = Field{value: value, external: at}
	}
	return &read, nil
}

// Read gives a credential with today's values, those in secret stores included.
func (s *Service) Read(ctx context.Context, db postgres.DB, name string) (*Credential, error) {
	credential, err := s.Credentials.Get(ctx, db, name)
	if err != nil {
		return nil, err
	}
	return s.read(ctx, db, credential)
}

func (s *Service) read(ctx context.Context, db postgres.DB, credential *Credential) (*Credential, error) {
	unread, err := s.Locate(ctx, db, credential)
	if err != nil {
		return nil, err
	}
	return unread.Read(ctx)
}

// vaultSessions holds the sign-ins of one reading, by store.
type vaultSessions map[string]*vaultSession

func (all vaultSessions) read(ctx context.Context, store *Store, at External) (string, error) {
	if all[store.Name] == nil {
		session, err := signInToVault(ctx, store)
		if err != nil {
			return "", err
		}
		all[store.Name] = session
	}
	return all[store.Name].read(ctx, at.Path, at.Key)
}

func (all vaultSessions) end(ctx context.Context) {
	for _, session := range all {
		session.end(ctx)
	}
}

// unreachable gives the cause of a request that got no answer; nil for any other error.
func unreachable(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("no answer came in time")
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return nil
}
