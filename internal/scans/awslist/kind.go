package awslist

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"cmpd/internal/driver"
	"cmpd/internal/platform/awsapi"
	"cmpd/internal/scans/listing"
)

// kinds are all that is listed.
var kinds = slices.Concat(ec2Kinds, serviceKinds, []kind{buckets})

// wholeKey holds the id of a resource's whole among its attributes, until the listing's result is made.
const wholeKey = "(whole)"

// kind says how one type is listed.
type kind struct {
	listing.Type
	list call
	// items is the path of each resource in an answer. Its fields include an id.
	items  string
	fields fields
	// leftOut holds, by a path in the item, the values for which it is not listed.
	leftOut map[string][]string
	// whole gives the id of what an item comes and goes with, or nothing. It is nil for a type with no WholeTypes.
	whole func(item awsapi.Element) string
	// details are the calls that are made for each resource.
	details []detail
	// finish adds what follows from the other attributes. It may be nil.
	finish func(c *client, resource *driver.Resource)
}

// detail is a call that tells more about one resource.
type detail struct {
	call
	// The call's argument takes the resource's attribute.
	argument, attribute string
	fields              fields
	// gone has the codes for a resource that no longer exists, and notYet those for one that has nothing to tell yet.
	gone, notYet []string
}

// find gives what it has read so far, also with an error.
func (k kind) find(ctx context.Context, c *client) (found []attributes, err error) {
	var unnamed error
	err = c.pages(ctx, k.list, nil, func(answer awsapi.Element) {
		for _, item := range answer.All(k.items) {
			switch a := k.fields.readInto(attributes{}, item); {
			case k.leavesOut(item):
			case a.text("id") == "":
				unnamed = fmt.Errorf("%s has listed something without an id", k.list.name())
			default:
				if k.whole != nil {
					a[wholeKey] = k.whole(item)
				}
				found = append(found, a)
			}
		}
	})
	return found, errors.Join(err, unnamed)
}

func (k kind) leavesOut(item awsapi.Element) bool {
	for path, values := range k.leftOut {
		if slices.Contains(values, item.At(path)) {
			return true
		}
	}
	return false
}

func (k kind) describe(ctx context.Context, c *client, a attributes) error {
	for _, d := range k.details {
		err := c.pages(ctx, d.call, map[string]any{d.argument: a.text(d.attribute)}, func(answer awsapi.Element) {
			d.fields.readInto(a, answer)
		})
		switch {
		case hasCode(err, d.gone...):
			return errNotHere
		case err != nil && !hasCode(err, d.notYet...):
			return err
		}
	}
	return nil
}
