package driver

import (
	"context"

	"cmpd/internal/platform/fault"
)

// Querier is a driver whose engine can list what an account has, whether or not it is in a stack.
type Querier interface {
	// CheckQuery reports why the engine of the settings can't, or what else is wrong with those.
	CheckQuery(problems *fault.Problems, settings Settings)
	// Query makes all its lists in one run, and changes nothing. It gives an outcome for each, by its type.
	// It is an error if none could be begun.
	Query(ctx context.Context, query Query) (map[string]Listed, error)
}

// Query asks one provider for the resources of some types.
type Query struct {
	// ID names the run, as an order's id would.
	ID       string
	Settings Settings
	Provider QueryProvider
	// Lists has each type once, and the type that a list is Within too.
	Lists []QueryList

	// These are as in a Request.
	Env         map[string]any
	Place       Place
	SecretFiles SecretFiles
}

// QueryProvider is the provider that lists.
type QueryProvider struct {
	// Source is its address, such as hashicorp/aws. Version is a constraint, and may be empty.
	Source, Version string
	// Config holds its arguments. It signs in by the environment, so none is a secret.
	Config map[string]any
}

// QueryList asks for the resources of one type. No text in it is an expression.
type QueryList struct {
	Type   string         `json:"type"`
	Config map[string]any `json:"config,omitempty"`
	// Within, if set, is a type for each resource of which this list is made. FromParent then names the attribute of
	// that resource which each further argument takes.
	Within     string            `json:"within,omitempty"`
	FromParent map[string]string `json:"from_parent,omitempty"`
}

// Listed is the outcome of a QueryList.
type Listed struct {
	Resources []ListedResource `json:"resources,omitempty"`
	// Failure is empty if the provider has come to the list's end without a complaint. That does not prove that it has
	// left nothing out.
	Failure string `json:"failure,omitempty"`
}

// ListedResource is one resource of a list.
type ListedResource struct {
	// Attributes are those that it would have in a state, with a mask for each that the provider calls sensitive.
	Attributes map[string]any `json:"attributes"`
	// Parent is the id of the resource that it was listed within, if any.
	Parent string `json:"parent,omitempty"`
}
