package awslist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/awsapi"
	"cmpd/internal/platform/seal"
	"cmpd/internal/scans/listing"
)

const (
	attempts          = 7
	defaultFirstPause = 250 * time.Millisecond
	attemptTimeout    = time.Minute
)

// client calls AWS in one account and region.
type client struct {
	route      awsapi.Route
	key        aws.CredentialsProvider
	s3         *s3.Client
	accountID  string
	firstPause time.Duration
}

// connect reads the environment that the account gives an engine. It calls nothing yet.
func (l Lister) connect(request listing.Request) (*client, error) {
	access, env := request.Access, map[string]string{}
	for name, value := range access.Supply(listing.AnyTemplate{}).Env {
		env[name] = jsonval.Text(seal.Reveal(value))
	}
	if env["AWS_ACCESS_KEY_ID"] == "" && (env[awsapi.TokenFileVariable] == "" || access.SecretFiles == nil) {
		return nil, fmt.Errorf("the account %s gives no AWS_ACCESS_KEY_ID to sign in with", access.Account.Name)
	}
	c := &client{
		route: awsapi.NewRoute(access.Location, env), accountID: access.Account.AccountID,
		firstPause: cmp.Or(l.FirstPause, defaultFirstPause),
	}
	c.route.Relay = request.Relay
	c.key = c.route.Keys(access.SecretFiles)
	web, err := c.route.HTTPClient()
	if err != nil {
		return nil, err
	}
	c.s3 = s3.New(s3.Options{
		Region: access.Location, Credentials: c.key, HTTPClient: web, Retryer: aws.NopRetryer{},
		BaseEndpoint: c.route.Endpoint("S3"), UsePathStyle: c.route.Endpoint("S3") != nil,
		EndpointOptions: s3.EndpointResolverOptions{UseFIPSEndpoint: c.route.FIPS("S3")},
	})
	return c, nil
}

// arn gives that of an EC2 resource, which EC2's answers leave out.
func (c *client) arn(kind string, a attributes) string {
	partition, _ := c.route.Partition()
	owner := cmp.Or(a.text("owner_id"), c.accountID)
	return fmt.Sprintf("arn:%s:ec2:%s:%s:%s/%s", partition, c.route.Region, owner, kind, a.text("id"))
}

// call is one read-only action.
type call struct {
	service awsapi.Service
	action  string
	// path is set for a service that is read with GET. An argument that it names in braces goes there.
	path      string
	arguments map[string]any
	// nextPage is the path of the token in an answer that is not the last, and pageArgument takes that token.
	nextPage, pageArgument string
}

// name is the call as an IAM policy has it.
func (a call) name() string { return a.service.Name + ":" + a.action }

// pages makes a call, with further arguments, until an answer is the last.
func (c *client) pages(ctx context.Context, a call, further map[string]any, read func(awsapi.Element)) error {
	arguments := map[string]any{}
	maps.Copy(arguments, a.arguments)
	maps.Copy(arguments, further)
	return eachPage(a.name(), func(token string) (string, error) {
		if token != "" {
			arguments[a.pageArgument] = token
		}
		answer, err := persist(ctx, c, a.name(), func(ctx context.Context) (awsapi.Element, error) {
			return c.send(ctx, a, arguments)
		})
		if err != nil {
			return "", err
		}
		read(answer)
		return answer.At(a.nextPage), nil
	})
}

// eachPage gives each page's token to the next. The first has none, and the last gives none.
func eachPage(name string, page func(token string) (next string, err error)) (err error) {
	seen := map[string]bool{}
	for token := ""; !seen[token]; {
		seen[token] = true
		if token, err = page(token); err != nil || token == "" {
			return err
		}
	}
	return fmt.Errorf("the pages of %s go round in a circle", name)
}

var errNotFromAWS = errors.New("what came back is not AWS's answer to it")

func (c *client) send(ctx context.Context, a call, arguments map[string]any) (awsapi.Element, error) {
	if a.service.Target != "" {
		return c.route.PostJSON(ctx, c.key, a.service, a.action, arguments)
	}
	path, form := a.path, url.Values{}
	for name, value := range arguments {
		if slot := "{" + name + "}"; strings.Contains(path, slot) {
			path = strings.Replace(path, slot, url.QueryEscape(fmt.Sprint(value)), 1)
		} else {
			form.Set(name, fmt.Sprint(value))
		}
	}
	if path != "" {
		return c.route.GetJSON(ctx, c.key, a.service, strings.TrimSuffix(path+"?"+form.Encode(), "?"))
	}
	answer, err := c.route.Query(ctx, c.key, a.service, a.action, form)
	// A proxy's page would read as a list of nothing.
	if err == nil && answer.XMLName.Local != a.action+"Response" {
		return answer, errNotFromAWS
	}
	return answer, err
}

// retryer tells which failures pass. It adds SNS's word for throttling to the SDK's.
var retryer = retry.AddWithErrorCodes(retry.NewStandard(), "Throttled")

// persist repeats a call that was throttled, or failed on its way. Its error is a callError.
func persist[T any](ctx context.Context, c *client, name string, try func(context.Context) (T, error)) (T, error) {
	for attempt, pause := 1, c.firstPause; ; attempt, pause = attempt+1, 2*pause {
		limited, cancel := context.WithTimeout(ctx, attemptTimeout)
		answer, err := try(limited)
		cancel()
		if err == nil {
			return answer, nil
		}
		if attempt == attempts || !retryer.IsErrorRetryable(err) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return answer, explain(name, attempt, err)
		}
		select {
		case <-ctx.Done():
			return answer, explain(name, attempt, err)
		case <-time.After(pause/2 + rand.N(pause/2+1)):
		}
	}
}

// callError is a call that failed. It wraps nothing, so that nobody takes AWS's network errors for the database's.
type callError struct {
	name     string
	attempts int
	// code is empty if AWS did not answer.
	code, message string
}

func (e callError) Error() string {
	text := fmt.Sprintf("%s failed: %s", e.name, e.message)
	if e.code != "" {
		text = strings.TrimSuffix(fmt.Sprintf("AWS answered %s with %s: %s", e.name, e.code, e.message), ": ")
	}
	if e.attempts > 1 {
		text += fmt.Sprintf(" (tried %d times)", e.attempts)
	}
	return text
}

func explain(name string, attempts int, err error) error {
	if code, message := awsapi.Refusal(err); code != "" {
		return callError{name, attempts, code, jsonval.Shorten(message, 500)}
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return callError{name: name, attempts: attempts, message: err.Error()}
}

func hasCode(err error, codes ...string) bool {
	failed, _ := errors.AsType[callError](err)
	return failed.code != "" && slices.Contains(codes, failed.code)
}

func isDenial(err error) bool {
	return hasCode(err, "AccessDenied", "AccessDeniedException", "AuthorizationError", "AllAccessDisabled")
}
