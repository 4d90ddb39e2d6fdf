// Package awsapi reaches AWS as an engine with an account's environment would: through its endpoint, proxy and
// certificates. It takes no key and no AWS setting from cmpd's own environment, profile or instance.
package awsapi

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"

	"cmpd/internal/platform/outbound"
)

// Route is the way to one region of AWS.
type Route struct {
	Region string
	// Relay, if set, has the calls made in the account's own network.
	Relay outbound.Relay
	env   map[string]string
}

// NewRoute reads an account's environment.
func NewRoute(region string, accountEnv map[string]string) Route {
	return Route{Region: region, env: accountEnv}
}

// HTTPClient makes a client that needs no closing.
func (r Route) HTTPClient() (*http.Client, error) {
	way := outbound.WayOf(r.env)
	way.CAFile = r.env["AWS_CA_BUNDLE"]
	return r.Relay.Client(way)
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
