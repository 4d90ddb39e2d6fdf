package creds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"cmpd/internal/platform/outbound"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"cmpd/internal/platform/awsapi"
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
	web, err := t.route.HTTPClient()
	if err != nil {
		return nil, err
	}
	return sts.New(sts.Options{
		Region: t.route.Region, HTTPClient: web, BaseEndpoint: t.route.Endpoint("STS"),
		EndpointOptions: sts.EndpointResolverOptions{UseFIPSEndpoint: t.route.FIPS("STS")},
		Retryer:         retry.NewStandard(func(o *retry.StandardOptions) { o.MaxBackoff = time.Second }),
		Credentials:     awsapi.Key(key.Reveal("access_key"), key.Reveal("secret_key"), key.Reveal(tokenField)),
	}), nil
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
		return roleSession{}, explainSTS(err)
	} else if reply.Credentials == nil || reply.AssumedRoleUser == nil {
		return roleSession{}, errors.New("STS gave no keys")
	}
	user, err := arn.Parse(aws.ToString(reply.AssumedRoleUser.Arn))
	keys := reply.Credentials
	return roleSession{identity{user.AccountID, user.String()}, awsKey(key.Name, aws.Credentials{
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

func explainSTS(err error) error {
	if code, message := awsapi.Refusal(err); code != "" {
		return fmt.Errorf("STS answered %s: %.400s", code, message)
	}
	if cause := unreachable(err); cause != nil {
		return fmt.Errorf("STS can't be reached: %w", cause)
	}
	return err
}
