package git

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Auth is how git signs in. The zero value does not.
type Auth struct {
	Username, Token string
	// Hosts are the only ones that the token is sent to, each as HOST[:PORT], or as a URL to allow plain HTTP.
	Hosts []string
	// PrivateKey signs in over SSH, to a host whose key is in KnownHosts.
	PrivateKey, KnownHosts string
	// CACertificate, if set, is the only authority that HTTPS trusts.
	CACertificate string
}

// AuthOf reads the fields of a credential. Its token goes to its own hosts or, if it names none, to the source's.
func AuthOf(field func(name string) string, sourceOrigin string) Auth {
	hosts := cmp.Or(field("hosts"), sourceOrigin)
	return Auth{
		Username: field("username"), Token: cmp.Or(field("token"), field("password")),
		Hosts:      strings.FieldsFunc(hosts, func(r rune) bool { return r == ',' || r == ' ' || r == '\n' }),
		PrivateKey: field("private_key"), KnownHosts: field("known_hosts"), CACertificate: field("ca_certificate"),
	}
}

// Check is an error if a credential's fields can't sign in.
func (a Auth) Check() error {
	switch {
	case a.Token == "" && a.PrivateKey == "" && a.CACertificate == "":
		return errors.New("a credential for git needs a token, or a private_key and known_hosts")
	case a.PrivateKey != "" && a.KnownHosts == "":
		return errors.New("a credential with a private_key needs known_hosts too; ssh-keyscan HOST prints them")
	}
	return nil
}

// TokensByHost gives the token for each of its hosts, which may be a registry too.
func (a Auth) TokensByHost() map[string]string {
	if a.Token == "" {
		return nil
	}
	tokens := map[string]string{}
	for _, host := range a.Hosts {
		tokens[strings.TrimPrefix(strings.TrimPrefix(host, "https://"), "http://")] = a.Token
	}
	return tokens
}

// username has the default that GitHub asks for. GitLab and others take any.
func (a Auth) username() string { return cmp.Or(a.Username, "x-access-token") }

// Header gives the value of the Authorization header that git sends, without its scheme.
func (a Auth) Header() string {
	return base64.StdEncoding.EncodeToString([]byte(a.username() + ":" + a.Token))
}

// Env writes what git needs into a private folder, and gives the environment that points at it. So
// no secret is in an argument, and nothing of the machine's own keys or settings is used.
func (a Auth) Env(dir string) (map[string]string, error) {
	in := func(name string) string { return filepath.Join(dir, name) }
	config := "[safe]\ndirectory = *\n[http]\nlowSpeedLimit = 1\nlowSpeedTime = 60\n"
	for _, host := range a.Hosts {
		if !strings.Contains(host, "://") {
			host = "https://" + host
		}
		// git asks a helper for the host that it ends up at. A header would go along to wherever a redirect leads.
		if a.Token != "" {
			config += fmt.Sprintf("[credential %q]\nhelper = %q\n", host, `!cat "$GIT_AUTH_FOLDER/credential" #`)
		}
	}
	env := map[string]string{
		"GIT_CONFIG_GLOBAL": in("gitconfig"), "GIT_CONFIG_NOSYSTEM": "1",
		"GIT_TERMINAL_PROMPT": "0", "GIT_AUTH_FOLDER": dir,
		"GIT_SSH_VARIANT": "ssh",
		"GIT_SSH_COMMAND": `ssh -F /dev/null -o BatchMode=yes -o ConnectTimeout=20 ` +
			`-o StrictHostKeyChecking=yes -o IdentitiesOnly=yes -o GlobalKnownHostsFile=/dev/null ` +
			`-o "UserKnownHostsFile=\"$GIT_AUTH_FOLDER/known_hosts\"" -i "$GIT_AUTH_FOLDER/key"`,
	}
	if authority := os.Getenv("SSL_CERT_FILE"); authority != "" {
		env["GIT_SSL_CAINFO"] = authority
	}
	if a.CACertificate != "" {
		env["GIT_SSL_CAINFO"] = in("ca.pem")
	}
	files := map[string]string{
		"gitconfig": config, "key": a.PrivateKey, "known_hosts": a.KnownHosts, "ca.pem": a.CACertificate,
		"credential": "username=" + a.username() + "\npassword=" + a.Token,
	}
	for name, text := range files {
		// ssh refuses a key that lacks its last line break.
		if err := os.WriteFile(in(name), []byte(strings.TrimSpace(text)+"\n"), 0o600); err != nil {
			return nil, fmt.Errorf("writing git's settings: %w", err)
		}
	}
	return env, nil
}
