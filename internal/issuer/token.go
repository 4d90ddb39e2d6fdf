package issuer

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"cmpd/internal/platform/fault"
)

const (
	algorithm = jose.RS256
	// LongestLife is the most that a token may last.
	LongestLife = 12 * time.Hour
	// clockSkew backdates a token, since a cloud refuses one from its own future.
	clockSkew = time.Minute
)

// Access says whether a run may change anything.
type Access string

// The two kinds of access.
const (
	Read  Access = "read"
	Write Access = "write"
)

// Workload is what a token says of its run. Each field is a claim.
type Workload struct {
	Account string `json:"account"`
	Item    string `json:"item"`
	Stack   string `json:"stack"`
	Access  Access `json:"access"`
	StackID string `json:"stack_id,omitempty"`
	// Order is its number.
	Order string `json:"order,omitempty"`
}

var claimNames = []string{
	"iss", "sub", "aud", "iat", "nbf", "exp", "jti", "account", "item", "stack", "access", "stack_id", "order",
}

// Detail names the last thing that a subject has before its access. Empty is ByStack.
type Detail string

// The details.
const (
	ByStack   Detail = "stack"
	ByItem    Detail = "item"
	ByAccount Detail = "account"
)

// inSubject keeps a name from passing for further parts of a subject, or for another name.
var inSubject = strings.NewReplacer("%", "%25", ":", "%3A")

// Subject gives the claim sub.
func (w Workload) Subject(detail Detail) string {
	subject := "account:" + inSubject.Replace(w.Account)
	if detail != ByAccount {
		subject += ":item:" + inSubject.Replace(w.Item)
	}
	if detail != ByAccount && detail != ByItem {
		subject += ":stack:" + inSubject.Replace(w.Stack)
	}
	return subject + ":access:" + string(w.Access)
}

// Request asks for a token.
type Request struct {
	Workload Workload
	Detail   Detail
	Audience string
	Life     time.Duration
}

// Signer signs with one key, as one issuer. It needs no database.
type Signer struct {
	url, keyID string
	signer     jose.Signer
}

// Signer gives one for the key that signs now. That is last itself, which may be nil, if nothing has changed.
func (s *Service) Signer(ctx context.Context, last *Signer) (*Signer, error) {
	url, err := URL(ctx, s.DB)
	if err != nil {
		return nil, err
	}
	keys, err := s.keysOrFirst(ctx)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(keys, func(key keyRow) bool { return key.Status == Signing })
	if at < 0 {
		return nil, errors.New("no key signs")
	}
	key := keys[at]
	if last != nil && last.url == url && last.keyID == key.ID {
		return last, nil
	}
	signer, err := s.open(key)
	if err != nil {
		return nil, fmt.Errorf("reading the signing key %s: %w", key.ID, err)
	}
	return &Signer{url: url, keyID: key.ID, signer: signer}, nil
}

func (s *Service) open(key keyRow) (jose.Signer, error) {
	plain, err := s.Key.Open(keyLabel(key.ID), key.SealedPrivateKey)
	if err != nil {
		return nil, err
	}
	private, err := x509.ParsePKCS1PrivateKey(plain)
	if err != nil {
		return nil, err
	}
	return jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: jose.JSONWebKey{Key: private, KeyID: key.ID}},
		new(jose.SignerOptions).WithType("JWT"))
}

// Sign makes a token, and says when it ends.
func (s *Signer) Sign(request Request) (token string, ends time.Time, err error) {
	now := time.Now()
	start, ends := jwt.NewNumericDate(now.Add(-clockSkew)), now.Add(min(request.Life, LongestLife))
	token, err = jwt.Signed(s.signer).Claims(request.Workload).Claims(jwt.Claims{
		Issuer: s.url, Subject: request.Workload.Subject(request.Detail), Audience: jwt.Audience{request.Audience},
		IssuedAt: start, NotBefore: start, Expiry: jwt.NewNumericDate(ends), ID: rand.Text(),
	}).Serialize()
	return token, ends, fault.Wrap(err, "signing a token")
}
