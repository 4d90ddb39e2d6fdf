// Package issuer makes cmpd an OpenID Connect issuer for its own runs: it signs their tokens, publishes the keys that
// verify those, and rotates the keys.
package issuer

import (
	"context"
	"crypto/x509"
	"fmt"

	"github.com/go-jose/go-jose/v4"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// The paths that a cloud reads, below the issuer's address.
const (
	WellKnown     = "/.well-known/"
	DiscoveryPath = WellKnown + "openid-configuration"
	KeysPath      = WellKnown + "jwks.json"
)

// Service is the issuer. All that it knows is in the database, so every server and worker is the same one.
type Service struct {
	DB  *pgxpool.Pool
	Key *seal.Key
}

// ErrNoURL is the error of whatever needs the issuer, until a server has been given its address.
var ErrNoURL = fault.New(fault.NotFound, "cmpd issues no tokens until it knows its own address: "+
	"start cmpd serve with --public-url, such as https://cmpd.example.com")

// URL gives the issuer's address, or ErrNoURL.
func URL(ctx context.Context, db postgres.DB) (string, error) {
	urls, err := selectURL(ctx, db)
	if err != nil {
		return "", fmt.Errorf("reading the issuer's address: %w", err)
	} else if len(urls) == 0 {
		return "", ErrNoURL
	}
	return urls[0], nil
}

// SetURL makes a server's public address the issuer. It gives the one that this replaces, if that was another.
func (s *Service) SetURL(ctx context.Context, url string) (replaced string, err error) {
	err = pgx.BeginFunc(ctx, s.DB, func(tx pgx.Tx) error {
		before, err := selectURL(ctx, tx)
		if err != nil || len(before) > 0 && before[0] == url {
			return err
		}
		if err := upsertURL(ctx, tx, url); err != nil || len(before) == 0 {
			return err
		}
		replaced = before[0]
		return audit.Record(ctx, tx, auth.Server, "move issuer", fmt.Sprintf("from %s to %s", replaced, url))
	})
	return replaced, fault.Wrap(err, "storing the issuer's address")
}

// Discovery is the document at DiscoveryPath. Nobody signs in here, so it names no endpoint for that.
type Discovery struct {
	Issuer        string   `json:"issuer"`
	KeysURL       string   `json:"jwks_uri"`
	ResponseTypes []string `json:"response_types_supported"`
	SubjectTypes  []string `json:"subject_types_supported"`
	Algorithms    []string `json:"id_token_signing_alg_values_supported"`
	Scopes        []string `json:"scopes_supported"`
	Claims        []string `json:"claims_supported"`
}

// Discovery is for anybody to read.
func (s *Service) Discovery(ctx context.Context) (Discovery, error) {
	url, err := URL(ctx, s.DB)
	return Discovery{
		Issuer: url, KeysURL: url + KeysPath, ResponseTypes: []string{"id_token"}, SubjectTypes: []string{"public"},
		Algorithms: []string{string(algorithm)}, Scopes: []string{"openid"}, Claims: claimNames,
	}, err
}

// PublicKeys gives the document at KeysPath, which is for anybody to read.
// It is never empty, since a cloud would remember that.
func (s *Service) PublicKeys(ctx context.Context) (set jose.JSONWebKeySet, err error) {
	if _, err := URL(ctx, s.DB); err != nil {
		return set, err
	}
	keys, err := s.keysOrFirst(ctx)
	if err != nil {
		return set, err
	}
	for _, key := range keys {
		public, err := x509.ParsePKCS1PublicKey(key.PublicKey)
		if err != nil {
			return set, fmt.Errorf("reading the signing key %s: %w", key.ID, err)
		}
		set.Keys = append(set.Keys,
			jose.JSONWebKey{Key: public, KeyID: key.ID, Algorithm: string(algorithm), Use: "sig"})
	}
	return set, nil
}
