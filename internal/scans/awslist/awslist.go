// Package awslist lists the resources of an AWS account with AWS's own read-only calls, and gives each as Terraform's
// provider has it in a state.
//
// The calls are rows of a table, sent with the SDK's signer and judged by its retryer. Its generated clients for these
// services, EC2's above all, would add minutes to a build and megabytes to an idle server. A test holds each row to
// AWS's API models instead. Only what a row names is read, so no user data or function's environment gets in.
package awslist

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"cmpd/internal/creds"
	"cmpd/internal/driver"
	"cmpd/internal/scans/listing"
)

// Lister is a listing.Lister.
type Lister struct {
	// MappingOf gives the credential mapping of an account's cloud.
	MappingOf func(ctx context.Context, cloud string) (*creds.Mapping, error)
	// FirstPause is the wait before a call's second attempt. It doubles for each further one. Zero is the default.
	FirstPause time.Duration
}

// Types gives all of its types for an account whose cloud signs the AWS provider in.
func (l Lister) Types(ctx context.Context, account *creds.Account) (types []listing.Type, err error) {
	mapping, err := l.MappingOf(ctx, account.Cloud)
	if err != nil || !mapping.Covers("aws") {
		return nil, err
	}
	for _, k := range kinds {
		types = append(types, k.Type)
	}
	return types, nil
}

// Names gives the names of those types.
func Names() (names []string) {
	for _, k := range kinds {
		names = append(names, k.Name)
	}
	return names
}

// List reads every page, and then what each resource's own calls add, such as its tags.
func (l Lister) List(ctx context.Context, request listing.Request) (listing.Result, error) {
	i := slices.IndexFunc(kinds, func(k kind) bool { return k.Name == request.Type.Name })
	if i < 0 {
		return listing.Result{}, fmt.Errorf("cmpd has no calls of its own that list %s", request.Type.Name)
	}
	c, err := l.connect(request)
	if err != nil {
		return listing.Result{}, err
	}
	k := kinds[i]
	find, describe := k.find, k.describe
	if k.Name == bucketType {
		find, describe = findBuckets, describeBucket
	}
	found, cut := find(ctx, c)
	described, err := describeAll(ctx, c, withoutRepeats(found), describe)
	result := listing.Result{Complete: cut == nil && err == nil, Wholes: map[string]string{}}
	for _, a := range described {
		if whole := a.text(wholeKey); whole != "" {
			result.Wholes[a.text("id")] = whole
		}
		delete(a, wholeKey)
		result.Resources = append(result.Resources, k.resource(c, a))
	}
	return result, errors.Join(cut, err)
}

func (k kind) resource(c *client, a attributes) driver.Resource {
	if !k.Global {
		a["region"] = c.route.Region
	}
	if tags, ok := a["tags"]; ok {
		a["tags_all"] = tags
	}
	resource := driver.Resource{Type: k.Name, Provider: "aws", ID: a.text("id"), Managed: true, Attributes: a}
	if k.finish != nil {
		k.finish(c, &resource)
	}
	return resource
}

// withoutRepeats drops what a change between two pages has put on both.
func withoutRepeats(found []attributes) []attributes {
	seen := map[string]bool{}
	return slices.DeleteFunc(found, func(a attributes) bool {
		repeats := seen[a.text("id")]
		seen[a.text("id")] = true
		return repeats
	})
}

// errNotHere is for a resource that has vanished since it was listed, or turns out to be in another region.
var errNotHere = errors.New("the resource is not there")

// describedAtOnce is low, since a scan shares the account's rate limits with its orders.
const describedAtOnce = 4

// describeAll makes each resource's own calls. It goes on after a denial, which a policy of that one resource may have
// caused, and keeps the resource if it is known well enough to be a CI. Any other failure ends it.
func describeAll(
	ctx context.Context, c *client, found []attributes, describe func(context.Context, *client, attributes) error,
) (described []attributes, err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(describedAtOnce)
	outcomes := make([]error, len(found))
	for i, a := range found {
		group.Go(func() error {
			if outcomes[i] = describe(ctx, c, a); errors.Is(outcomes[i], errNotHere) || isDenial(outcomes[i]) {
				return nil
			}
			return outcomes[i]
		})
	}
	err = group.Wait()
	var denials []error
	for i, a := range found {
		if isDenial(outcomes[i]) {
			denials = append(denials, fmt.Errorf("%s: %w", a.text("id"), outcomes[i]))
		}
		if outcomes[i] == nil || isDenial(outcomes[i]) && a.text("arn") != "" {
			described = append(described, a)
		}
	}
	if len(denials) > 1 {
		denials = []error{fmt.Errorf("%d of %d were denied, the first being %w", len(denials), len(found), denials[0])}
	}
	return described, errors.Join(append(denials, err)...)
}
