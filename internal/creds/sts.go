package creds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/aws-sdk-go-v2/service/sts/types"

	"cmpd/internal/platform/awsapi"
	"cmpd/internal/platform/outbound"
)

const (
	awsType    = "aws"
	tokenField = "token"
	// stsTimeout bounds one call, with its retries.
	stsTimeout = 15 * time.Second
)

// tokenService is AWS's Security Token Service, as an engine with an account's environment would reach it.
type tokenService struct{ route awsapi.Route }

func newTokenService(region string, accountEnv map[string]string, relay outbound.Relay) tokenService {
	route := awsapi.NewRoute(region, accountEnv)
	route.Relay = relay
	return tokenService{route}
}

// endpoint is empty for AWS's own.
func (t tokenService) endpoint() string { return aws.ToString(t.route.Endpoint("STS")) }

// client signs with the key, and takes nothing from cmpd's own AWS settings.
func (t tokenService) client(key *Credential) (*sts.Client, error) {
	return t.route.STS(awsapi.Key(key.Reveal("access_key"), key.Reveal("secret_key"), key.Reveal(tokenField)))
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
		return identity{}, t.explain(err)
	} else if aws.ToString(reply.Account) == "" {
		return identity{}, errors.New("STS named no account")
	}
	return identity{*reply.Account, aws.ToString(reply.Arn)}, nil
}

// roleSession is a role that has been assumed.
type roleSession struct {
	identity
	key *Credential
}

func (t tokenService) assume(ctx context.Context, key *Credential, role *Role, name string) (roleSession, error) {
	client, err := t.client(key)
	if err != nil {
		return roleSession{}, err
	}
	request := &sts.AssumeRoleInput{
		RoleArn: &role.ARN, RoleSessionName: &name,
		DurationSeconds: new(int32(cmp.Or(role.Duration.Value(), usualSession).Seconds())),
	}
	if role.ExternalID != "" {
		request.ExternalId = &role.ExternalID
	}
	ctx, cancel := context.WithTimeout(ctx, stsTimeout)
	defer cancel()
	reply, err := client.AssumeRole(ctx, request)
	if err != nil {
		return roleSession{}, t.explain(err)
	}
	return sessionOf(key.Name, reply.AssumedRoleUser, reply.Credentials)
}

func (t tokenService) assumeWithToken(ctx context.Context, token, role, name string) (roleSession, error) {
	client, err := t.route.STS(nil)
	if err != nil {
		return roleSession{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, stsTimeout)
	defer cancel()
	reply, err := client.AssumeRoleWithWebIdentity(ctx, &sts.AssumeRoleWithWebIdentityInput{
		RoleArn: &role, RoleSessionName: &name, WebIdentityToken: &token,
		DurationSeconds: new(int32(shortestSession.Seconds())),
	})
	if err != nil {
		return roleSession{}, t.explain(err)
	}
	return sessionOf(name, reply.AssumedRoleUser, reply.Credentials)
}

func sessionOf(keyName string, assumed *types.AssumedRoleUser, keys *types.Credentials) (roleSession, error) {
	if assumed == nil || keys == nil {
		return roleSession{}, errors.New("STS gave no keys")
	}
	user, err := arn.Parse(aws.ToString(assumed.Arn))
	return roleSession{identity{user.AccountID, user.String()}, awsKey(keyName, aws.Credentials{
		AccessKeyID: aws.ToString(keys.AccessKeyId), SecretAccessKey: aws.ToString(keys.SecretAccessKey),
		SessionToken: aws.ToString(keys.SessionToken), CanExpire: true, Expires: aws.ToTime(keys.Expiration),
	})}, err
}

// workerKey gives this machine's own identity: from cmpd's environment or profile, or that of its pod,
// task or instance.
func workerKey(ctx context.Context, region string) (*Credential, error) {
	ctx, cancel := context.WithTimeout(ctx, stsTimeout)
	defer cancel()
	settings, err := config.LoadDefaultConfig(ctx, config.WithDefaultRegion(region))
	if err != nil {
		return nil, err
	}
	keys, err := settings.Credentials.Retrieve(ctx)
	return awsKey("of the worker", keys), err
}

func awsKey(name string, keys aws.Credentials) *Credential {
	key := &Credential{Type: awsType, Fields: map[string]Field{
		"access_key": {value: keys.AccessKeyID}, "secret_key": {value: keys.SecretAccessKey},
	}}
	if key.Name = name; keys.SessionToken != "" {
		key.Fields[tokenField] = Field{value: keys.SessionToken}
	}
	if keys.CanExpire {
		key.ends = keys.Expires
	}
	return key
}

// asKeysFile gives temporary keys as a run reads them.
func (c *Credential) asKeysFile() (text string, ends time.Time, err error) {
	text, err = awsapi.EncodeKeys(aws.Credentials{
		AccessKeyID: c.Reveal("access_key"), SecretAccessKey: c.Reveal("secret_key"),
		SessionToken: c.Reveal(tokenField), Expires: c.ends,
	})
	return text, c.ends, err
}

func (t tokenService) explain(err error) error {
	if code, message := awsapi.Refusal(err); code != "" {
		return fmt.Errorf("STS answered %s: %.400s", code, message)
	}
	// The SDK tries again after a pool has taken no call, and then reports only that its time has run out.
	if t.route.Relay != nil && errors.Is(err, context.DeadlineExceeded) {
		return errors.New("STS can't be reached through the account's agent pool: no answer came in time. " +
			"Check that the pool has an agent (cmpd get agents), and that it can reach STS")
	}
	if cause := unreachable(err); cause != nil {
		return fmt.Errorf("STS can't be reached: %w", cause)
	}
	return err
}
