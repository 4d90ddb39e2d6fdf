// Package outbound is how cmpd calls a cloud's API for an account: through that account's proxy and certificates, from
// this machine or from an agent in the account's network.
package outbound

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"cmpd/internal/platform/process"
)

// Way is what an account says about its calls. It is plain data, and is applied on the machine that makes them.
type Way struct {
	// Proxies has those of HTTP_PROXY, HTTPS_PROXY and NO_PROXY that the account sets. They beat the machine's own.
	Proxies map[string]string `json:"proxies,omitempty"`
	// CAFile and CA name the certificates to trust in place of the system's: by a file, or as PEM.
	CAFile string `json:"ca_file,omitempty"`
	CA     string `json:"ca,omitempty"`
}

// WayOf takes the proxies from an account's environment.
func WayOf(env map[string]string) Way {
	way := Way{Proxies: map[string]string{}}
	for name, value := range env {
		switch strings.ToUpper(name) {
		case "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY":
			way.Proxies[name] = value
		}
	}
	return way
}

// Relay has calls made on another machine. A nil Relay makes them on this one.
type Relay func(Way) http.RoundTripper

// Client makes one that keeps no connection open, so it needs no closing.
func (relay Relay) Client(way Way) (*http.Client, error) {
	// A redirect would take the caller's token along.
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if relay != nil {
		client.Transport = relay(way)
		return client, nil
	}
	var err error
	client.Transport, err = way.Transport()
	return client, err
}

// Transport makes calls from this machine.
func (way Way) Transport() (http.RoundTripper, error) {
	env := process.PassedOn()
	maps.Copy(env, way.Proxies)
	either := func(name string) string { return cmp.Or(env[name], env[strings.ToLower(name)]) }
	proxies := httpproxy.Config{
		HTTPProxy: either("HTTP_PROXY"), HTTPSProxy: either("HTTPS_PROXY"), NoProxy: either("NO_PROXY"),
	}
	proxyFor := proxies.ProxyFunc()
	roots, err := way.roots()
	return &http.Transport{
		Proxy:             func(request *http.Request) (*url.URL, error) { return proxyFor(request.URL) },
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots},
	}, err
}

// roots gives nil for the system's.
func (way Way) roots() (*x509.CertPool, error) {
	roots := x509.NewCertPool()
	switch {
	case way.CAFile != "":
		if pem, err := os.ReadFile(way.CAFile); err != nil || !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("AWS_CA_BUNDLE is %s, which is no file of certificates on this machine", way.CAFile)
		}
	case way.CA == "":
		return nil, nil
	case !roots.AppendCertsFromPEM([]byte(way.CA)):
		return nil, errors.New("the CA certificate is not in PEM")
	}
	return roots, nil
}
