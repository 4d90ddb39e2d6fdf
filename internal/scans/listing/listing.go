// Package listing is the seam between a scan and what lists the resources of a cloud.
package listing

import (
	"context"

	"cmpd/internal/creds"
	"cmpd/internal/driver"
	"cmpd/internal/platform/outbound"
	"cmpd/internal/platform/seal"
)

// Lister lists resources with calls that change nothing.
type Lister interface {
	// Types gives what it lists in an account; none if it doesn't know the account's cloud. Where two listers have the
	// same type, the first one lists it.
	Types(ctx context.Context, account *creds.Account) ([]Type, error)
	// List lists one of those types in one location. With an error, it may give what it had got before. It is called
	// for several requests at once.
	List(ctx context.Context, request Request) (Result, error)
}

// Batcher is a Lister that lists many types for about the cost of one.
type Batcher interface {
	Lister
	// ListAll is List for each of the types, in place of the request's own. It gives their outcomes in that order.
	ListAll(ctx context.Context, request Request, types []Type) []Outcome
}

// Outcome is what List would have returned.
type Outcome struct {
	Result
	Err error
}

// Type is a type of resource that can be listed.
type Type struct {
	// Name is the Terraform provider's, such as aws_vpc.
	Name string
	// Global is set if one listing has the resources of all locations.
	Global bool
	// Aliases are the other types under which a stack may have such a resource, such as aws_default_vpc and
	// AWS::EC2::VPC. A complete listing that lacks one of those shows that it is gone too.
	Aliases []string
	// WholeTypes are the types, with their aliases, of what such a resource may come and go with. See Result.Wholes.
	WholeTypes []string
}

// Request asks for one listing.
type Request struct {
	Type Type
	// Access is open, for reading, and its Location is the one to list. For a global type, that is the account's first.
	// Access.Supply(AnyTemplate{}) gives the environment of an engine that signs in there.
	Access creds.Access
	// Place says where an engine runs, and Relay makes calls from there. Relay is nil for an account with no pool.
	Place driver.Place
	Relay outbound.Relay
	// Redactor knows the account's secrets.
	Redactor *seal.Redactor
}

// Result is what a listing has found.
type Result struct {
	// Resources are as the Terraform provider has them in a state. A scan reads only their Type, Attributes and ID,
	// which is the one to import them by. What has ended, such as a terminated instance, is left out.
	Resources []driver.Resource
	// Wholes has, by the id of each resource that comes and goes with another, the id of that other. So a root volume
	// has its instance's.
	Wholes map[string]string
	// Complete promises that nothing else of the type exists there. Only then does a scan take anything for gone.
	Complete bool
}

// AnyTemplate is a creds.Template that may use any provider, and has no variables. So it signs in by its environment.
type AnyTemplate struct{}

// UsesProvider is true of every provider.
func (AnyTemplate) UsesProvider(string) bool { return true }

// IsOpaque is true.
func (AnyTemplate) IsOpaque() bool { return true }

// Feeding gives no variables.
func (AnyTemplate) Feeding(_, _ string) map[string][]string { return nil }

// Declares is false of every variable.
func (AnyTemplate) Declares(string) (declared, hasDefault bool) { return false, false }

// BlockName gives no block.
func (AnyTemplate) BlockName(string) string { return "" }
