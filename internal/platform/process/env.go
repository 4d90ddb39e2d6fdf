package process

import (
	"maps"
	"os"
)

// PassedOn gives all that an engine or git sees of cmpd's environment. A worker's own cloud identity is not in it.
func PassedOn() map[string]string {
	env := map[string]string{}
	for _, name := range []string{
		"PATH", "LANG", "LC_ALL", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR",
		"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
	} {
		if value, ok := os.LookupEnv(name); ok {
			env[name] = value
		}
	}
	return env
}

// Environ joins sets of variables, of which the later win, for a command.
func Environ(sets ...map[string]string) []string {
	all := map[string]string{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	env := make([]string, 0, len(all))
	for name, value := range all {
		env = append(env, name+"="+value)
	}
	return env
}
