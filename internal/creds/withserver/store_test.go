package withserver

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestABadStoreFieldOrRoleIsRefused(t *testing.T) {
	s := Start(t)
	s.Apply("{kind: SecretStore, name: corp, address: 'http://127.0.0.1:1', token: t}\n---\n{kind: Credential, name: key, type: aws, fields: {access_key: a, secret_key: b}}")
	const (
		store   = "{kind: SecretStore, name: x, address: 'http://127.0.0.1:1', "
		field   = "{kind: Credential, name: x, type: t, fields: {a: "
		account = "{kind: ServiceAccount, name: x, cloud: aws, account_id: '123456789012', locations: [a], credential: key, "
		role    = "role: {arn: 'arn:aws:iam::123456789012:role/r'"
	)
	for yaml, want := range map[string]string{
		store + "mount: kv}": "either a token or an approle",
		store + "token: t, approle: {role_id: r, secret_id: s}}":       "either a token or an approle",
		store + "approle: {role_id: r}}":                               "approle.secret_id",
		store + "token: {store: corp, path: p, key: k}}":               "can't itself live in one",
		store + "token: t, ca_certificate: text}":                      "no certificate",
		"{kind: SecretStore, name: x, address: vault, token: t}":       "must be a URL",
		field + "{store: crop, path: p, key: k}}}":                     `no SecretStore "crop"`,
		field + "{store: corp, path: p}}}":                             "store, path and key",
		field + "{store: corp, path: ../../sys/mounts, key: k}}}":      "names joined by slashes",
		account + "role: {arn: r}}":                                    "a role's ARN",
		account + "role: {arn: 'arn:aws:iam::210987654321:role/r'}}":   "in the AWS account 210987654321",
		account + role + ", duration: 13h}}":                           "from 15m to 12h",
		account + role + ", external_id: a b}}":                        "an external id",
		account + "worker_identity: true}":                             "takes the place of a credential",
		"{kind: ServiceAccount, name: x, cloud: local, " + role + "}}": "the cloud local does not read",
	} {
		s.Refused(yaml, want)
	}
	Contains(t, s.CLI("credential", "test", "key"), "no account uses the credential")
	Contains(t, s.CLIFails("credential", "test", "key", "--account", "local"), "takes no AWS key")
	Contains(t, s.User("dee", "designer, operator").CLIFails("credential", "test", "key"), "needs the role admin")
}
