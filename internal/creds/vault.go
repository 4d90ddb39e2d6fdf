package creds

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	vault "github.com/hashicorp/vault/api"

	"cmpd/internal/format/jsonval"
)

// vaultTimeout bounds one request, with its retries.
const vaultTimeout = 15 * time.Second

// dropVaultEnv is the only way to keep the library from taking a token, a namespace or headers from
// the environment, and from failing on a VAULT_CACERT that was meant for another program.
var dropVaultEnv = sync.OnceFunc(func() {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "VAULT_") {
			os.Unsetenv(name)
		}
	}
})

// vaultSession is one sign-in to a store. It reads each path once, so that the two halves of a key are of one version.
type vaultSession struct {
	store   *Store
	client  *vault.Client
	secrets map[string]map[string]any
}

func signInToVault(ctx context.Context, store *Store) (*vaultSession, error) {
	dropVaultEnv()
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true,
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12},
	}
	if store.CACertificate != "" {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(store.CACertificate))
	}
	client, err := vault.NewClient(&vault.Config{
		Address: store.Address, Timeout: vaultTimeout, MaxRetries: 2,
		MinRetryWait: 200 * time.Millisecond, MaxRetryWait: 400 * time.Millisecond,
		// The library follows a standby's redirect itself.
		HttpClient: &http.Client{
			Transport:     transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	})
	if err != nil {
		return nil, err
	}
	if store.Namespace != "" {
		client.SetNamespace(store.Namespace)
	}
	token := strings.TrimSpace(store.Token.value)
	if role := store.AppRole; role != nil {
		login, err := client.Logical().WriteWithContext(ctx, "auth/"+role.Mount+"/login",
			map[string]any{"role_id": role.RoleID, "secret_id": strings.TrimSpace(role.SecretID.value)})
		if err != nil {
			return nil, fmt.Errorf("signing in with the AppRole: %w", explainVault(err))
		}
		if login == nil || login.Auth == nil {
			return nil, errors.New("signing in with the AppRole gave no token")
		}
		token = login.Auth.ClientToken
	}
	client.SetToken(token)
	return &vaultSession{store, client, map[string]map[string]any{}}, nil
}

func (v *vaultSession) read(ctx context.Context, path, key string) (string, error) {
	if v.secrets[path] == nil {
		secret, err := v.client.KVv2(v.store.Mount).Get(ctx, path)
		switch {
		case errors.Is(err, vault.ErrSecretNotFound):
			return "", fmt.Errorf("there is no such secret in a KV version 2 engine at %s/", v.store.Mount)
		case err != nil:
			return "", explainVault(err)
		case secret.Data == nil:
			return "", errors.New("the newest version of the secret is deleted")
		}
		v.secrets[path] = secret.Data
	}
	value, found := v.secrets[path][key]
	// Google's key may be kept as an object, which becomes its JSON.
	text := jsonval.Text(value)
	switch {
	case !found:
		return "", errors.New("the secret has no such key")
	case strings.TrimSpace(text) == "":
		return "", errors.New("its value is empty")
	case strings.ContainsRune(text, 0):
		return "", errors.New("its value holds a NUL character")
	}
	return text, nil
}

// end gives back an AppRole's token, or Vault would keep one for each run until it expires.
func (v *vaultSession) end(ctx context.Context) {
	if v.store.AppRole != nil {
		v.client.SetMaxRetries(0)
		_ = v.client.Auth().Token().RevokeSelfWithContext(ctx, "") // it expires anyway
	}
}

// explainVault gives Vault's own words on one line. A reply that is not Vault's is not quoted: it may echo the request.
func explainVault(err error) error {
	if reply, ok := errors.AsType[*vault.ResponseError](err); ok {
		if reply.RawError {
			return fmt.Errorf("the server answered %d, and not as Vault does", reply.StatusCode)
		}
		return fmt.Errorf("it answered %d: %.300s",
			reply.StatusCode, strings.Join(strings.Fields(strings.Join(reply.Errors, "; ")), " "))
	}
	if cause := unreachable(err); cause != nil {
		return fmt.Errorf("it can't be reached: %w", cause)
	}
	return errors.New("its reply is not that of a KV version 2 engine")
}
