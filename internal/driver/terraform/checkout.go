package terraform

import (
	"context"

	"cmpd/internal/driver/terraform/checkout"
)

type (
	// Checkout is a repository that has been run without cmpd.
	Checkout = checkout.Checkout
	// CheckoutOptions say how it has been run.
	CheckoutOptions = checkout.Options
	// CheckoutState is one state of one of its root modules.
	CheckoutState = checkout.State
)

// OpenCheckout finds the root modules in a folder. Top is that of its repository if the source is to be that.
func OpenCheckout(ctx context.Context, options CheckoutOptions, top string) (*Checkout, error) {
	return checkout.Open(ctx, options, top)
}
