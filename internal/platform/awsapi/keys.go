package awsapi

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// The variables by which AWS's libraries find a token with its role, and a file of profiles.
const (
	TokenFileVariable = "AWS_WEB_IDENTITY_TOKEN_FILE"
	RoleVariable      = "AWS_ROLE_ARN"
	SessionVariable   = "AWS_ROLE_SESSION_NAME"
	ProfilesVariable  = "AWS_SHARED_CREDENTIALS_FILE"
)

// The names of two of a run's secret files. KeysFile has the newest temporary keys of the account in the environment.
const (
	ProfilesFile = "aws-profiles"
	KeysFile     = "aws-keys.json"
)

// margin is how long before their end keys are replaced, so that no call is under way with them then.
const margin = 5 * time.Minute

// Profiles joins the settings of each profile, by its name.
func Profiles(settings map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		fmt.Fprintf(&text, "[%s]\n%s", name, settings[name])
	}
	return text.String()
}

// TokenProfile gives the settings of one that assumes a role with the token in a file.
func TokenProfile(role, session, tokenPath string) string {
	return fmt.Sprintf("role_arn = %s\nrole_session_name = %s\nweb_identity_token_file = %s\n",
		role, session, tokenPath)
}

// KeysProfile gives the settings of one that reads a KeysFile, and again whenever its keys end.
func KeysProfile(keysPath string) string {
	return fmt.Sprintf("credential_process = cat %q\n", keysPath)
}

// EncodeKeys gives the text of a KeysFile. It names an end before the real one, since Go's library uses a process's
// keys up to their last moment.
func EncodeKeys(keys aws.Credentials) (string, error) {
	ends := keys.Expires.Add(-min(margin, time.Until(keys.Expires)/4)).UTC().Truncate(time.Second)
	text, err := json.Marshal(processcreds.CredentialProcessResponse{
		Version: 1, AccessKeyID: keys.AccessKeyID, SecretAccessKey: keys.SecretAccessKey,
		SessionToken: keys.SessionToken, Expiration: &ends,
	})
	return string(text), err
}

// Key gives a client one fixed key.
func Key(id, secret, token string) aws.CredentialsProvider {
	return aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{AccessKeyID: id, SecretAccessKey: secret, SessionToken: token}, nil
	})
}

// STS makes a client that signs with the key. Trading a token takes none.
func (r Route) STS(key aws.CredentialsProvider) (*sts.Client, error) {
	web, err := r.HTTPClient()
	if err != nil {
		return nil, err
	}
	return sts.New(sts.Options{
		Region: r.Region, HTTPClient: web, BaseEndpoint: r.Endpoint("STS"), Credentials: key,
		EndpointOptions: sts.EndpointResolverOptions{UseFIPSEndpoint: r.FIPS("STS")},
		Retryer:         retry.NewStandard(func(o *retry.StandardOptions) { o.MaxBackoff = time.Second }),
	}), nil
}

// Files gives the newest content of a run's secret files, by name.
type Files = func(ctx context.Context) (map[string]string, error)

// Keys gives a client those that an engine with the route's environment would have. Files may be nil.
func (r Route) Keys(files Files) aws.CredentialsProvider {
	fixed := Key(r.env["AWS_ACCESS_KEY_ID"], r.env["AWS_SECRET_ACCESS_KEY"], r.env["AWS_SESSION_TOKEN"])
	if files == nil || r.env[ProfilesVariable] == "" {
		return fixed
	}
	return aws.NewCredentialsCache(aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		switch newest, err := files(ctx); {
		case err != nil:
			return aws.Credentials{}, err
		case newest[KeysFile] != "":
			return decodeKeys(newest[KeysFile])
		case r.env["AWS_ACCESS_KEY_ID"] == "":
			return r.trade(ctx, newest[path.Base(r.env[TokenFileVariable])])
		}
		return fixed.Retrieve(ctx)
	}))
}

func decodeKeys(text string) (aws.Credentials, error) {
	var keys processcreds.CredentialProcessResponse
	err := json.Unmarshal([]byte(text), &keys)
	return aws.Credentials{
		AccessKeyID: keys.AccessKeyID, SecretAccessKey: keys.SecretAccessKey, SessionToken: keys.SessionToken,
		CanExpire: true, Expires: aws.ToTime(keys.Expiration),
	}, err
}

type fixedToken string

func (t fixedToken) GetIdentityToken() ([]byte, error) { return []byte(t), nil }

// trade gets the keys of the environment's role for a token.
func (r Route) trade(ctx context.Context, token string) (aws.Credentials, error) {
	client, err := r.STS(nil)
	if err != nil {
		return aws.Credentials{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	keys, err := stscreds.NewWebIdentityRoleProvider(client, r.env[RoleVariable], fixedToken(token),
		func(o *stscreds.WebIdentityRoleOptions) { o.RoleSessionName = r.env[SessionVariable] }).Retrieve(ctx)
	keys.Expires = keys.Expires.Add(-margin)
	return keys, err
}
