package creds

import (
	"cmp"
	"context"
	"crypto/x509"
	"net/url"
	"strings"
	"unicode"

	"cmpd/internal/defs"
	"cmpd/internal/platform/postgres"
)

const vaultStore = "vault"

// Store is a server that holds the values of credentials' fields.
type Store struct {
	defs.Header
	Type          string   `json:"type,omitempty" doc:"vault, which is the default."`
	Address       string   `json:"address" doc:"Such as https://vault.example.com:8200."`
	Namespace     string   `json:"namespace,omitempty"`
	Mount         string   `json:"mount,omitempty" doc:"Where the KV version 2 engine is mounted. The default is secret."`
	CACertificate string   `json:"ca_certificate,omitempty" doc:"In PEM. If it is set, no other authority is trusted."`
	Token         Field    `json:"token,omitzero"`
	AppRole       *AppRole `json:"approle,omitempty"`
}

// AppRole signs in to Vault for each reading.
type AppRole struct {
	Mount    string `json:"mount,omitempty" doc:"The default is approle."`
	RoleID   string `json:"role_id"`
	SecretID Field  `json:"secret_id"`
}

func prepareStore(c *defs.Checker, store, previous *Store) {
	previous = cmp.Or(previous, &Store{})
	store.Type, store.Mount = cmp.Or(store.Type, vaultStore), cmp.Or(strings.Trim(store.Mount, "/"), "secret")
	store.Token = store.Token.toStore(c, "token", previous.Token)
	if role := store.AppRole; role != nil {
		role.Mount, role.RoleID = cmp.Or(strings.Trim(role.Mount, "/"), "approle"), strings.TrimSpace(role.RoleID)
		role.SecretID = role.SecretID.toStore(c, "approle.secret_id", cmp.Or(previous.AppRole, &AppRole{}).SecretID)
	}
}

func maskStore(_ context.Context, _ postgres.DB, store *Store) {
	store.Token = store.Token.masked()
	if store.AppRole != nil {
		store.AppRole.SecretID = store.AppRole.SecretID.masked()
	}
}

func checkStore(_ context.Context, c *defs.Checker, store *Store) error {
	c.OneOf("type", store.Type, vaultStore)
	if !isServerURL(store.Address) {
		c.Add("address", "this must be a URL such as https://vault.example.com:8200, with no user and no query")
	}
	if err := checkPath(store.Mount); err != nil {
		c.Add("mount", "%s", err)
	}
	if strings.ContainsFunc(store.Namespace, unicode.IsControl) {
		c.Add("namespace", "this holds a control character")
	}
	if store.CACertificate != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(store.CACertificate)) {
		c.Add("ca_certificate", "this holds no certificate in PEM")
	}
	switch role := store.AppRole; {
	case store.Token.isSet() == (role != nil):
		c.Add("token", "a secret store signs in with either a token or an approle")
	case role == nil:
		checkSignIn(c, "token", store.Token)
	default:
		c.Require("approle.role_id", role.RoleID)
		checkSignIn(c, "approle.secret_id", role.SecretID)
		if err := checkPath(role.Mount); err != nil {
			c.Add("approle.mount", "%s", err)
		}
	}
	return nil
}

func isServerURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && u.User == nil &&
		u.RawQuery == ""
}

func checkSignIn(c *defs.Checker, location string, field Field) {
	switch value := strings.TrimSpace(field.value); {
	case field.external != nil:
		c.Add(location, "what signs in to a secret store can't itself live in one")
	case strings.ContainsFunc(value, unicode.IsControl):
		c.Add(location, "this holds a control character")
	default:
		c.Require(location, value)
	}
}
