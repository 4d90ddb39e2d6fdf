package defs

import (
	"context"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// Store holds the definitions of every kind. Bodies are encrypted, since any of them may hold a secret.
type Store struct {
	pool  *pgxpool.Pool
	key   *seal.Key
	kinds map[string]kind
	// shipped holds the JSON of the definitions in the binary, by kind and name.
	shipped map[string]map[string][]byte
	// decoded holds, by Ref, the shipped definitions that readers share.
	decoded sync.Map
}

// NewStore makes a store with no kinds.
func NewStore(pool *pgxpool.Pool, key *seal.Key) *Store {
	return &Store{pool: pool, key: key, kinds: map[string]kind{}, shipped: map[string]map[string][]byte{}}
}

// Found is a definition as it takes effect.
type Found struct {
	Definition Definition
	// Version counts from 1. It is 0 for one that is only shipped.
	Version int
}

// Kinds lists the kinds, by name.
func (s *Store) Kinds() []KindInfo {
	var kinds []KindInfo
	for _, name := range Keys(s.kinds) {
		kinds = append(kinds, s.kinds[name].info())
	}
	return kinds
}

// Ship adds a definition that needs no storing. Call it before the store is used.
func (s *Store) Ship(document any) error {
	c := &Checker{}
	def := s.read(c, document)
	if def != nil {
		s.kinds[def.Head().Kind].prepare(c, def, nil)
	}
	if err := c.Err("a shipped definition is not valid"); err != nil {
		return err
	}
	head := def.Head()
	if s.shipped[head.Kind] == nil {
		s.shipped[head.Kind] = map[string][]byte{}
	}
	var err error
	s.shipped[head.Kind][head.Name], err = jsonval.Marshal(def)
	return err
}

func label(ref Ref) string { return "definition " + ref.String() }

// effective lays a stored row, if there is one, over the shipped definition, if there is one.
func (s *Store) effective(ref Ref, stored row) (Found, error) {
	k := s.kinds[ref.Kind]
	var shipped Definition
	if body, ok := s.shipped[ref.Kind][ref.Name]; ok {
		shipped = k.blank()
		if err := jsonval.Unmarshal(body, shipped); err != nil {
			return Found{}, err
		}
		k.markShipped(shipped)
	}
	if stored.Sealed == nil {
		return Found{Definition: shipped}, nil
	}
	def := k.blank()
	if err := s.key.OpenJSON(label(ref), stored.Sealed, def); err != nil {
		return Found{}, err
	}
	if shipped != nil {
		k.overlay(def, shipped)
	}
	return Found{def, stored.Version}, nil
}

// shared is effective, but decodes a definition that is only shipped once.
func (s *Store) shared(ref Ref, stored row) (Found, error) {
	if known, ok := s.decoded.Load(ref); ok && stored.Sealed == nil {
		return known.(Found), nil
	}
	found, err := s.effective(ref, stored)
	if err == nil && stored.Sealed == nil {
		s.decoded.Store(ref, found)
	}
	return found, err
}

// find gives a Found with no Definition if there is none.
func (s *Store) find(ctx context.Context, db postgres.DB, ref Ref) (Found, error) {
	stored, err := selectRow(ctx, db, ref)
	if err != nil {
		return Found{}, err
	}
	return s.effective(ref, stored)
}

// require is find, with a NotFound error if there is none.
func (s *Store) require(ctx context.Context, db postgres.DB, ref Ref) (Found, error) {
	found, err := s.find(ctx, db, ref)
	if err != nil || found.Definition != nil {
		return found, err
	}
	names, err := listNames(ctx, db, ref.Kind)
	if err != nil {
		return Found{}, err
	}
	names = slices.Compact(slices.Sorted(slices.Values(append(names, Keys(s.shipped[ref.Kind])...))))
	return Found{}, fault.New(fault.NotFound, "there is no %s %q%s", ref.Kind, ref.Name, fault.Suggest(ref.Name, names))
}

func (s *Store) all(
	ctx context.Context, db postgres.DB, kind string, decode func(Ref, row) (Found, error),
) ([]Found, error) {
	rows, err := listRows(ctx, db, kind)
	if err != nil {
		return nil, err
	}
	byName := map[string]row{}
	for name := range s.shipped[kind] {
		byName[name] = row{}
	}
	for _, stored := range rows {
		byName[stored.Name] = stored
	}
	all := make([]Found, len(byName))
	for i, name := range Keys(byName) {
		if all[i], err = decode(Ref{kind, name}, byName[name]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Get reads a definition as the caller may see it, without its secrets.
func (s *Store) Get(ctx context.Context, caller auth.Caller, ref Ref) (Found, error) {
	found, err := s.find(ctx, s.pool, ref)
	if err != nil {
		return Found{}, err
	}
	if found.Definition != nil {
		if shown, err := s.shows(ctx, s.pool, caller, found.Definition); err != nil {
			return Found{}, err
		} else if shown {
			return found, nil
		}
	}
	return Found{}, s.absent(ctx, s.pool, caller, ref)
}

// List reads the definitions of a kind that the caller may see, by name, without their secrets.
func (s *Store) List(
	ctx context.Context, caller auth.Caller, kind string, page postgres.Page,
) (postgres.List[Definition], error) {
	if err := s.kinds[kind].requireListing(caller); err != nil {
		return postgres.List[Definition]{}, err
	}
	list, err := s.visible(ctx, s.pool, caller, kind)
	if err != nil {
		return postgres.List[Definition]{}, err
	}
	return cutByName(page, list)
}

// cutByName gives one page of definitions that are sorted by name.
func cutByName(page postgres.Page, list []Definition) (postgres.List[Definition], error) {
	after, err := page.After()
	if err != nil {
		return postgres.List[Definition]{}, err
	}
	list = slices.DeleteFunc(list, func(def Definition) bool { return def.Head().Name <= after })
	return postgres.Cut(page, list, func(def Definition) string { return def.Head().Name }), nil
}
