// Package awsapi reaches AWS as an engine with an account's environment would: through its endpoint, proxy and
// certificates. It takes no key and no AWS setting from cmpd's own environment, profile or instance.
package awsapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/smithy-go"
	"golang.org/x/net/http/httpproxy"

	"cmpd/internal/platform/process"
)

// Route is the way to one region of AWS.
type Route struct {
	Region string
	env    map[string]string
}

// NewRoute reads an account's environment, over the proxy settings that cmpd passes on to every engine.
func NewRoute(region string, accountEnv map[string]string) Route {
	env := process.PassedOn()
	maps.Copy(env, accountEnv)
	return Route{region, env}
}

// Endpoint gives the URL that the account sets for a service, or nil for AWS's own. The service is named as in the
// variable AWS_ENDPOINT_URL_STS.
func (r Route) Endpoint(service string) *string {
	if endpoint := cmp.Or(r.env["AWS_ENDPOINT_URL_"+service], r.env["AWS_ENDPOINT_URL"]); endpoint != "" {
		return &endpoint
	}
	return nil
}

// FIPS says whether to use the service's FIPS endpoint. An endpoint that the account sets is used as it is.
func (r Route) FIPS(service string) aws.FIPSEndpointState {
	if r.Endpoint(service) == nil && strings.EqualFold(r.env["AWS_USE_FIPS_ENDPOINT"], "true") {
		return aws.FIPSEndpointStateEnabled
	}
	return aws.FIPSEndpointStateUnset
}

// Partition gives the name that the region's ARNs have after "arn:", and the domain of its hosts.
func (r Route) Partition() (name, domain string) {
	switch {
	case strings.HasPrefix(r.Region, "cn-"):
		return "aws-cn", "amazonaws.com.cn"
	case strings.HasPrefix(r.Region, "us-gov-"):
		return "aws-us-gov", "amazonaws.com"
	case strings.HasPrefix(r.Region, "eusc-"):
		return "aws-eusc", "amazonaws.eu"
	}
	return "aws", "amazonaws.com"
}

// HTTPClient makes a client that keeps no connection open, so it needs no closing.
func (r Route) HTTPClient() (*http.Client, error) {
	either := func(name string) string { return cmp.Or(r.env[name], r.env[strings.ToLower(name)]) }
	proxies := httpproxy.Config{
		HTTPProxy: either("HTTP_PROXY"), HTTPSProxy: either("HTTPS_PROXY"), NoProxy: either("NO_PROXY"),
	}
	proxyFor := proxies.ProxyFunc()
	transport := &http.Transport{
		Proxy:             func(request *http.Request) (*url.URL, error) { return proxyFor(request.URL) },
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12},
	}
	if bundle := r.env["AWS_CA_BUNDLE"]; bundle != "" {
		roots := x509.NewCertPool()
		if pem, err := os.ReadFile(bundle); err != nil || !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("AWS_CA_BUNDLE is %s, which is no file of certificates on this machine", bundle)
		}
		transport.TLSClientConfig.RootCAs = roots
	}
	// A redirect would take the session token along.
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: transport, CheckRedirect: noRedirect}, nil
}

// Key gives a client one fixed key.
func Key(id, secret, token string) aws.CredentialsProvider {
	return aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{AccessKeyID: id, SecretAccessKey: secret, SessionToken: token}, nil
	})
}

// Refusal gives the code and the message with which AWS refused a call. The code is empty for any other error.
func Refusal(err error) (code, message string) {
	refusal, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return "", ""
	}
	// A complaint about a signature goes on to quote the request, with its token.
	message, _, _ = strings.Cut(refusal.ErrorMessage(), "\n")
	return refusal.ErrorCode(), message
}

// The variables by which AWS's libraries find a service that gives them keys, as they do in a container.
const (
	RenewalURL   = "AWS_CONTAINER_CREDENTIALS_FULL_URI"
	RenewalToken = "AWS_CONTAINER_AUTHORIZATION_TOKEN"
)

// KeyOf gives a client the newest key from the service that an engine's environment names, or else the one in that.
func KeyOf(env map[string]string) aws.CredentialsProvider {
	if env[RenewalURL] == "" {
		return Key(env["AWS_ACCESS_KEY_ID"], env["AWS_SECRET_ACCESS_KEY"], env["AWS_SESSION_TOKEN"])
	}
	service := endpointcreds.New(env[RenewalURL], func(o *endpointcreds.Options) {
		o.AuthorizationToken = env[RenewalToken]
	})
	return aws.NewCredentialsCache(service, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = 5 * time.Minute })
}
