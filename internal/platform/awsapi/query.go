package awsapi

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/xml"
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

// QueryService is a service that takes a form and answers in XML. Query serves a few reads of those whose own SDK
// modules would each add tens of megabytes to cmpd.
type QueryService struct {
	// Name is that of its host and its signatures, and Setting the end of its variable AWS_ENDPOINT_URL_….
	Name, Setting, Version string
}

// Element is a part of an answer.
type Element struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []Element `xml:",any"`
}

// All gives the elements at a path of names, such as addressesSet/item.
func (e Element) All(path string) []Element {
	first, rest, deeper := strings.Cut(path, "/")
	var found []Element
	for _, child := range e.Children {
		switch {
		case child.XMLName.Local != first:
		case deeper:
			found = append(found, child.All(rest)...)
		default:
			found = append(found, child)
		}
	}
	return found
}

// At gives the text of the first element at a path; empty if there is none.
func (e Element) At(path string) string {
	if found := e.All(path); len(found) > 0 {
		return strings.TrimSpace(found[0].Text)
	}
	return ""
}

const maxAnswer = 16 << 20

// Query makes one call, and does not repeat it. Refusal reads its error.
func (r Route) Query(
	ctx context.Context, key aws.CredentialsProvider, service QueryService, action string, arguments url.Values,
) (Element, error) {
	form := url.Values{"Action": {action}, "Version": {service.Version}}
	maps.Copy(form, arguments)
	request, err := r.signedPost(ctx, key, service, form.Encode())
	if err != nil {
		return Element{}, fmt.Errorf("signing %s: %w", action, err)
	}
	client, err := r.HTTPClient()
	if err != nil {
		return Element{}, err
	}
	reply, err := client.Do(request)
	if err != nil {
		return Element{}, err
	}
	defer reply.Body.Close()
	var answer Element
	err = xml.NewDecoder(io.LimitReader(reply.Body, maxAnswer)).Decode(&answer)
	if reply.StatusCode != http.StatusOK {
		return Element{}, &smithy.GenericAPIError{
			Code:    cmp.Or(answer.At("Error/Code"), answer.At("Errors/Error/Code"), reply.Status),
			Message: cmp.Or(answer.At("Error/Message"), answer.At("Errors/Error/Message")),
		}
	}
	if err != nil {
		return Element{}, fmt.Errorf("reading the answer to %s: %w", action, err)
	}
	return answer, nil
}

func (r Route) signedPost(
	ctx context.Context, key aws.CredentialsProvider, service QueryService, body string,
) (*http.Request, error) {
	partition, domain := r.Partition()
	host := service.Name
	// In GovCloud the usual hosts of these services are the FIPS ones.
	if r.FIPS(service.Setting) == aws.FIPSEndpointStateEnabled && partition != "aws-us-gov" {
		host += "-fips"
	}
	endpoint := cmp.Or(aws.ToString(r.Endpoint(service.Setting)), "https://"+host+"."+r.Region+"."+domain)
	request, err := http.NewRequestWithContext(
		ctx, http.MethodPost, strings.TrimSuffix(endpoint, "/")+"/", strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	credentials, err := key.Retrieve(ctx)
	if err != nil {
		return nil, err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
	return request, v4.NewSigner().SignHTTP(ctx, credentials, request, digest, service.Name, r.Region, time.Now())
}
