package creds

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
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"golang.org/x/net/http/httpproxy"

	"cmpd/internal/platform/process"
)

const (
	awsType    = "aws"
	tokenField = "token"
	// stsTimeout bounds one call, with its retries.
	stsTimeout = 15 * time.Second
)

// tokenService is AWS's Security Token Service, as an engine with this environment would reach it.
type tokenService struct {
	region string
	env    map[string]string
}

func newTokenService(region string, accountEnv map[string]string) tokenService {
	env := process.PassedOn()
	maps.Copy(env, accountEnv)
	return tokenService{region, env}
}

// endpoint is empty for AWS's own.
func (t tokenService) endpoint() string {
	return cmp.Or(t.env["AWS_ENDPOINT_URL_STS"], t.env["AWS_ENDPOINT_URL"])
}

func (t tokenService) httpClient() (*http.Client, error) {
	either := func(name string) string { return cmp.Or(t.env[name], t.env[strings.ToLower(name)]) }
	proxy := (&httpproxy.Config{HTTPProxy: either("HTTP_PROXY"), HTTPSProxy: either("HTTPS_PROXY"), NoProxy: either("NO_PROXY")}).ProxyFunc()
	transport := &http.Transport{
		Proxy:             func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12},
	}
	if bundle := t.env["AWS_CA_BUNDLE"]; bundle != "" {
		pem, err := os.ReadFile(bundle)
		if transport.TLSClientConfig.RootCAs = x509.NewCertPool(); err != nil || !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("AWS_CA_BUNDLE is %s, which is no file of certificates on this machine", bundle)
		}
	}
	// A redirect would take the session token along.
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, nil
}

// client signs with the key, and takes nothing from cmpd's own AWS settings.
func (t tokenService) client(key *Credential) (*sts.Client, error) {
	web, err := t.httpClient()
	if err != nil {
		return nil, err
	}
	options := sts.Options{
		Region: t.region, HTTPClient: web,
		Retryer: retry.NewStandard(func(o *retry.StandardOptions) { o.MaxBackoff = time.Second }),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: key.Reveal("access_key"), SecretAccessKey: key.Reveal("secret_key"), SessionToken: key.Reveal(tokenField)}, nil
		}),
	}
	if t.endpoint() != "" {
		options.BaseEndpoint = new(t.endpoint())
	} else if strings.EqualFold(t.env["AWS_USE_FIPS_ENDPOINT"], "true") {
		options.EndpointOptions.UseFIPSEndpoint = aws.FIPSEndpointStateEnabled
	}
	return sts.New(options), nil
}

// identity is whose key one is.
type identity struct{ accountID, arn string }

func (t tokenService) identify(ctx context.Context, key *Credential) (identity, error) {
	client, err := t.client(key)
	if err != nil {
		return identity{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, stsTimeout)
	defer cancel()
	reply, err := client.GetCallerIdentity(ctx, nil)
	if err != nil {
		return identity{}, explainSTS(err)
	} else if aws.ToString(reply.Account) == "" {
		return identity{}, errors.New("STS named no account")
	}
	return identity{*reply.Account, aws.ToString(reply.Arn)}, nil
}

// roleSession is a role that has been assumed.
type roleSession struct {
	identity
	key  *Credential
	ends time.Time
}

func (t tokenService) assume(ctx context.Context, key *Credential, role *Role, name string) (roleSession, error) {
	client, err := t.client(key)
	if err != nil {
		return roleSession{}, err
	}
	request := &sts.AssumeRoleInput{
		RoleArn: &role.ARN, RoleSessionName: &name, DurationSeconds: new(int32(cmp.Or(role.Duration.Value(), usualSession).Seconds())),
	}
	if role.ExternalID != "" {
		request.ExternalId = &role.ExternalID
	}
	ctx, cancel := context.WithTimeout(ctx, stsTimeout)
	defer cancel()
	reply, err := client.AssumeRole(ctx, request)
	if err != nil {
		return roleSession{}, explainSTS(err)
	} else if reply.Credentials == nil || reply.AssumedRoleUser == nil {
		return roleSession{}, errors.New("STS gave no keys")
	}
	user, err := arn.Parse(aws.ToString(reply.AssumedRoleUser.Arn))
	keys := reply.Credentials
	return roleSession{
		identity{user.AccountID, user.String()},
		awsKey(key.Name, aws.ToString(keys.AccessKeyId), aws.ToString(keys.SecretAccessKey), aws.ToString(keys.SessionToken)),
		aws.ToTime(keys.Expiration),
	}, err
}

// workerKey gives this machine's own identity: from cmpd's environment or profile, or that of its pod, task or instance.
func workerKey(ctx context.Context, region string) (*Credential, error) {
	ctx, cancel := context.WithTimeout(ctx, stsTimeout)
	defer cancel()
	settings, err := config.LoadDefaultConfig(ctx, config.WithDefaultRegion(region))
	if err != nil {
		return nil, err
	}
	keys, err := settings.Credentials.Retrieve(ctx)
	return awsKey("of the worker", keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken), err
}

func awsKey(name, id, secret, token string) *Credential {
	key := &Credential{Type: awsType, Fields: map[string]Field{"access_key": {value: id}, "secret_key": {value: secret}}}
	if key.Name = name; token != "" {
		key.Fields[tokenField] = Field{value: token}
	}
	return key
}

func explainSTS(err error) error {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		// A complaint about a signature goes on to quote the request, with its token.
		message, _, _ := strings.Cut(refusal.ErrorMessage(), "\n")
		return fmt.Errorf("STS answered %s: %.400s", refusal.ErrorCode(), message)
	}
	if cause := unreachable(err); cause != nil {
		return fmt.Errorf("STS can't be reached: %w", cause)
	}
	return err
}
