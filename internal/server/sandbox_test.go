package server

import (
	"slices"
	"testing"
)

func TestTheSandboxHidesEachSecretFileThatTheSettingsName(t *testing.T) {
	t.Setenv("PGPASSFILE", "/keys/passwords")
	for url, want := range map[string]string{
		"postgres://cmpd@db.example.com/cmpd?sslkey=/keys/client.key&sslmode=require": "/keys/client.key",
		"host=db.example.com passfile = '/keys/with space'":                           "/keys/with space",
		"host=/run/postgresql port=5433":                                              "/run/postgresql/.s.PGSQL.5433",
	} {
		settings := Settings{DatabaseURL: url, TLSKey: "/keys/tls.key", LoginDir: "/home/you/.config/cmpd"}
		for _, path := range []string{want, "/keys/passwords", settings.TLSKey, settings.LoginDir} {
			if hidden := settings.secretPaths(); !slices.Contains(hidden, path) {
				t.Errorf("with %s, %s is not among %q", url, path, hidden)
			}
		}
	}
}
