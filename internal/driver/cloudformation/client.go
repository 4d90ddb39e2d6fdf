package cloudformation

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"cmpd/internal/driver/cloudformation/cfntemplate"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/awsapi"
	"cmpd/internal/platform/outbound"
	"cmpd/internal/platform/seal"
)

// client calls AWS in one account and region.
type client struct {
	api   *cfn.Client
	s3    *s3.Client
	route awsapi.Route
	key   aws.CredentialsProvider
	poll  time.Duration
}

// connect reads the environment that an account gives an engine. It calls nothing yet.
func (d Driver) connect(sealedEnv map[string]any, relay outbound.Relay, files awsapi.Files) (*client, error) {
	env := map[string]string{}
	for name, value := range sealedEnv {
		env[name] = jsonval.Text(seal.Reveal(value))
	}
	region := cmp.Or(env["AWS_REGION"], env["AWS_DEFAULT_REGION"])
	needed := [][2]string{{"AWS_REGION", region}}
	if env[awsapi.TokenFileVariable] == "" || files == nil {
		needed = slices.Insert(needed, 0, [2]string{"AWS_ACCESS_KEY_ID", env["AWS_ACCESS_KEY_ID"]},
			[2]string{"AWS_SECRET_ACCESS_KEY", env["AWS_SECRET_ACCESS_KEY"]})
	}
	for _, variable := range needed {
		if variable[1] == "" {
			return nil, fmt.Errorf("CloudFormation needs an account of AWS, and this one gives no %s", variable[0])
		}
	}
	c := &client{route: awsapi.NewRoute(region, env), poll: d.poll()}
	c.route.Relay = relay
	c.key = c.route.Keys(files)
	web, err := c.route.HTTPClient()
	if err != nil {
		return nil, err
	}
	forUploads := *web
	web.Timeout, forUploads.Timeout = time.Minute, 15*time.Minute
	// All the stacks of an account share its rate limit, so throttling is usual, and is waited out.
	retryer := retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.RateLimiter = 8, ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(c.backoff)
	})
	c.api = cfn.New(cfn.Options{
		Region: region, Credentials: c.key, HTTPClient: web, Retryer: retryer,
		BaseEndpoint:    c.route.Endpoint("CLOUDFORMATION"),
		EndpointOptions: cfn.EndpointResolverOptions{UseFIPSEndpoint: c.route.FIPS("CLOUDFORMATION")},
	})
	c.s3 = s3.New(s3.Options{
		Region: region, Credentials: c.key, HTTPClient: &forUploads, Retryer: retryer,
		BaseEndpoint: c.route.Endpoint("S3"), UsePathStyle: c.route.Endpoint("S3") != nil,
		EndpointOptions: s3.EndpointResolverOptions{UseFIPSEndpoint: c.route.FIPS("S3")},
	})
	return c, nil
}

// describe gives a stack by its name or id; nil if there is none, or it has been deleted.
func (c *client) describe(ctx context.Context, nameOrID string) (*types.Stack, error) {
	reply, err := c.api.DescribeStacks(ctx, &cfn.DescribeStacksInput{StackName: &nameOrID})
	if err = explain("DescribeStacks", err); isMissing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if len(reply.Stacks) == 0 || reply.Stacks[0].StackStatus == types.StackStatusDeleteComplete {
		return nil, nil
	}
	return &reply.Stacks[0], nil
}

// members lists a stack's own resources. DescribeStackResources would stop at 100.
func (c *client) members(ctx context.Context, stackID string) ([]types.StackResourceSummary, error) {
	var all []types.StackResourceSummary
	pages := cfn.NewListStackResourcesPaginator(c.api, &cfn.ListStackResourcesInput{StackName: &stackID})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain("ListStackResources", err)
		}
		all = append(all, page.StackResourceSummaries...)
	}
	return all, nil
}

// eventsBackTo lists a stack's events, oldest first, that came after the newest one for which isOld holds.
func (c *client) eventsBackTo(
	ctx context.Context, stackID string, isOld func(types.StackEvent) bool,
) ([]types.StackEvent, error) {
	var all []types.StackEvent
	// A page that is read later may start with what a new event has pushed out of the one before.
	seen := map[string]bool{}
	pages := cfn.NewDescribeStackEventsPaginator(c.api, &cfn.DescribeStackEventsInput{StackName: &stackID})
	for reached := false; !reached && pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain("DescribeStackEvents", err)
		}
		for _, event := range page.StackEvents {
			if reached = isOld(event); reached {
				break
			}
			if id := aws.ToString(event.EventId); !seen[id] {
				all, seen[id] = append(all, event), true
			}
		}
	}
	slices.Reverse(all)
	return all, nil
}

// newestEvent gives the id of a stack's last event.
func (c *client) newestEvent(ctx context.Context, stackID string) (id string, err error) {
	_, err = c.eventsBackTo(ctx, stackID, func(event types.StackEvent) bool {
		id = aws.ToString(event.EventId)
		return true
	})
	return id, err
}

// template gives that of a stack or, with its id, of a change set, after its macros have run.
func (c *client) template(ctx context.Context, stackID, changeSetID string) (*cfntemplate.Template, error) {
	input := &cfn.GetTemplateInput{StackName: &stackID, TemplateStage: types.TemplateStageProcessed}
	if changeSetID != "" {
		input.ChangeSetName = &changeSetID
	}
	reply, err := c.api.GetTemplate(ctx, input)
	if err != nil {
		return nil, explain("GetTemplate", err)
	}
	return cfntemplate.ParseDeployed(aws.ToString(reply.TemplateBody))
}

// exports gives the values that the region's stacks export, by name.
func (c *client) exports(ctx context.Context) (map[string]any, error) {
	all := map[string]any{}
	for pages := cfn.NewListExportsPaginator(c.api, &cfn.ListExportsInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain("ListExports", err)
		}
		for _, export := range page.Exports {
			all[aws.ToString(export.Name)] = aws.ToString(export.Value)
		}
	}
	return all, nil
}

func (c *client) bucket(name string) cfntemplate.Bucket {
	_, domain := c.route.Partition()
	// With the bucket in the path, its name may have dots.
	return cfntemplate.Bucket{Name: name, URL: "https://s3." + c.route.Region + "." + domain + "/" + name}
}

func (c *client) upload(ctx context.Context, bucket string, files map[string][]byte) error {
	for _, key := range slices.Sorted(maps.Keys(files)) {
		_, err := c.s3.PutObject(ctx, &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: bytes.NewReader(files[key])})
		if err != nil {
			return fmt.Errorf("uploading to the account's artifact_bucket %s: %w", bucket, explain("s3:PutObject", err))
		}
	}
	return nil
}

// callError is a call that failed. It wraps nothing, so that nobody takes AWS's network errors for the database's.
type callError struct {
	action string
	// code is empty if no answer came.
	code, message string
	// passing is set if the same call may succeed later.
	passing bool
}

func (e callError) Error() string {
	if e.code == "" {
		return fmt.Sprintf("%s got no answer from AWS: %s", e.action, e.message)
	}
	return fmt.Sprintf("AWS answered %s with %s: %s", e.action, e.code, e.message)
}

// explain gives nil for nil.
func explain(action string, err error) error {
	if err == nil {
		return nil
	}
	if code, message := awsapi.Refusal(err); code != "" {
		passing := retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool()
		// The SDK would fetch a new key, and this client has only the one.
		return callError{action, code, jsonval.Shorten(message, 2000), passing && !isExpiry(code)}
	}
	// What stands between cmpd and AWS, such as a proxy, has no codes.
	reply, answered := errors.AsType[*awshttp.ResponseError](err)
	if answered && reply.HTTPStatusCode() >= http.StatusMultipleChoices {
		status := reply.HTTPStatusCode()
		passing := status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
		return callError{action, fmt.Sprint("HTTP ", status), http.StatusText(status), passing}
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return callError{action: action, message: err.Error(), passing: true}
}

func isExpiry(code string) bool { return strings.HasPrefix(code, "ExpiredToken") }

func asCallError(err error) callError {
	failed, _ := errors.AsType[callError](err)
	return failed
}

func isPassing(err error) bool { return asCallError(err).passing }

// CloudFormation tells the next two from other mistakes only by their words.

func isMissing(err error) bool {
	failed := asCallError(err)
	return failed.code == "ChangeSetNotFound" ||
		failed.code == "ValidationError" && strings.HasSuffix(strings.TrimSuffix(failed.message, "."), "does not exist")
}

func saysNoChange(message string) bool {
	return strings.Contains(message, "No updates are to be performed") ||
		strings.Contains(message, "didn't contain changes")
}
