package awsapi

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go"
)

// Service is one that is called without its module of the SDK. Each of those would add minutes to a build and
// megabytes to an idle server, for a few calls. No call is repeated here, and Refusal reads the error of each.
type Service struct {
	// Name is that of its host and its signatures, and Setting the end of its variable AWS_ENDPOINT_URL_….
	Name, Setting string
	// Version is that of its API, for Query. Target comes before the action, for PostJSON.
	Version, Target string
}

const maxAnswer = 16 << 20

// Query calls a service that takes a form and answers in XML.
func (r Route) Query(
	ctx context.Context, key aws.CredentialsProvider, service Service, action string, arguments url.Values,
) (Element, error) {
	form := url.Values{"Action": {action}, "Version": {service.Version}}
	maps.Copy(form, arguments)
	reply, err := r.send(ctx, key, service, call{
		method: http.MethodPost, path: "/", body: []byte(form.Encode()),
		header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}},
	})
	if err != nil {
		return Element{}, err
	}
	var answer Element
	switch err = xml.Unmarshal(reply.body, &answer); {
	case reply.StatusCode != http.StatusOK:
		return Element{}, refuse(reply, cmp.Or(answer.At("Error/Code"), answer.At("Errors/Error/Code")),
			cmp.Or(answer.At("Error/Message"), answer.At("Errors/Error/Message")))
	case err != nil:
		return Element{}, fmt.Errorf("reading the answer to %s: %w", action, err)
	}
	return answer, nil
}

// PostJSON calls a service that takes an action's arguments as JSON, and answers in JSON.
func (r Route) PostJSON(
	ctx context.Context, key aws.CredentialsProvider, service Service, action string, arguments map[string]any,
) (Element, error) {
	body, err := json.Marshal(arguments)
	if err != nil {
		return Element{}, err
	}
	return r.askJSON(ctx, key, service, call{
		method: http.MethodPost, path: "/", body: body,
		header: http.Header{
			"Content-Type": {"application/x-amz-json-1.0"}, "X-Amz-Target": {service.Target + "." + action},
		},
	})
}

// GetJSON reads a path, which is escaped and may have a query, from a service that answers in JSON.
func (r Route) GetJSON(
	ctx context.Context, key aws.CredentialsProvider, service Service, path string,
) (Element, error) {
	return r.askJSON(ctx, key, service, call{method: http.MethodGet, path: path})
}

func (r Route) askJSON(ctx context.Context, key aws.CredentialsProvider, service Service, c call) (Element, error) {
	reply, err := r.send(ctx, key, service, c)
	if err != nil {
		return Element{}, err
	}
	var object map[string]any
	decoder := json.NewDecoder(bytes.NewReader(reply.body))
	decoder.UseNumber()
	err = decoder.Decode(&object)
	answer := elementsOf("", object)[0]
	switch {
	case reply.StatusCode != http.StatusOK:
		// A code may be written as NAMESPACE#CODE:URL.
		code, _, _ := strings.Cut(cmp.Or(reply.Header.Get("X-Amzn-Errortype"), answer.At("__type")), ":")
		code = code[strings.LastIndex(code, "#")+1:]
		return Element{}, refuse(reply, code, cmp.Or(answer.At("message"), answer.At("Message")))
	case err != nil:
		return Element{}, fmt.Errorf("reading the answer of %s: %w", service.Name, err)
	}
	return answer, nil
}

// refusal has its status too, by which the SDK's retryer knows a server's error.
type refusal struct {
	*smithy.GenericAPIError
	status int
}

func (r refusal) HTTPStatusCode() int { return r.status }

func refuse(reply response, code, message string) error {
	return refusal{&smithy.GenericAPIError{Code: cmp.Or(code, reply.Status), Message: message}, reply.StatusCode}
}

// call is a request before it has a host and a signature.
type call struct {
	method, path string
	header       http.Header
	body         []byte
}

// response has its body read, and closed.
type response struct {
	*http.Response
	body []byte
}

func (r Route) send(ctx context.Context, key aws.CredentialsProvider, service Service, c call) (response, error) {
	request, err := r.sign(ctx, key, service, c)
	if err != nil {
		return response{}, fmt.Errorf("signing a call to %s: %w", service.Name, err)
	}
	client, err := r.HTTPClient()
	if err != nil {
		return response{}, err
	}
	reply, err := client.Do(request)
	if err != nil {
		return response{}, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxAnswer+1))
	if len(body) > maxAnswer {
		err = errors.New("it is larger than 16 MB")
	}
	if err != nil {
		return response{}, fmt.Errorf("reading the answer of %s: %w", service.Name, err)
	}
	return response{reply, body}, nil
}

func (r Route) sign(ctx context.Context, key aws.CredentialsProvider, service Service, c call) (*http.Request, error) {
	host, region := r.hostOf(service)
	endpoint := strings.TrimSuffix(cmp.Or(aws.ToString(r.Endpoint(service.Setting)), "https://"+host), "/")
	request, err := http.NewRequestWithContext(ctx, c.method, endpoint+c.path, bytes.NewReader(c.body))
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, c.header)
	credentials, err := key.Retrieve(ctx)
	if err != nil {
		return nil, err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(c.body))
	return request, v4.NewSigner().SignHTTP(ctx, credentials, request, digest, service.Name, region, time.Now())
}

// hostOf gives a service's own host, and the region that its calls are signed for.
func (r Route) hostOf(service Service) (host, region string) {
	partition, domain := r.Partition()
	host = service.Name
	// In GovCloud the usual hosts are the FIPS ones, but for Lambda's.
	if r.FIPS(service.Setting) == aws.FIPSEndpointStateEnabled && (partition != "aws-us-gov" || host == "lambda") {
		host += "-fips"
	}
	region = r.Region
	// IAM has one host in each partition.
	if service.Name == "iam" {
		switch partition {
		case "aws":
			return host + "." + domain, "us-east-1"
		case "aws-us-gov":
			return host + ".us-gov." + domain, "us-gov-west-1"
		case "aws-cn":
			region = "cn-north-1"
		}
	}
	return host + "." + region + "." + domain, region
}
