package stacks

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/catalog"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

const maxStateAddress = 1200

// SetFormerBackend notes where the state of a stack of this item was kept before. No two live stacks have the same. A
// backend with no type forgets it.
func (s *Service) SetFormerBackend(
	ctx context.Context, tx pgx.Tx, stack *Stack, item *catalog.Item, backend driver.Backend,
) error {
	if backend.IsNone() {
		stack.FormerBackend = nil
		return fault.Wrap(updateFormerBackend(ctx, tx, stack, driver.StateAddress{}), "forgetting the former backend")
	}
	locator, err := s.Drivers.Locator(stack.Engine)
	if err != nil {
		return fault.At("former_backend", "%s", err)
	}
	address, kept, err := locator.Locate(backend, item.Template)
	if err != nil {
		return fault.At("former_backend", "%s", err)
	}
	address = address.From(item.ConfigProvider)
	if text := address.String(); len(text) > maxStateAddress || strings.ContainsFunc(text, unicode.IsControl) {
		return fault.At("former_backend", "its settings are too long, or have a control character")
	}
	stack.FormerBackend = &kept
	if err := lockFormerPath(ctx, tx, address.Path); err != nil {
		return fmt.Errorf("locking the former backend: %w", err)
	}
	claims, err := selectClaims(ctx, tx, address.Path)
	if err != nil {
		return fmt.Errorf("looking for a stack with the same former backend: %w", err)
	}
	for _, other := range claims {
		if other.IsLive && other.StackID != stack.ID && other.address().Fits(address) {
			return backendTaken(address, other.Name)
		}
	}
	return fault.Wrap(updateFormerBackend(ctx, tx, stack, address), "storing the former backend")
}

func backendTaken(address driver.StateAddress, by string) error {
	return fault.WithCommand(&fault.Error{
		Code: fault.Conflict,
		Message: fmt.Sprintf("the stack %s has taken over the state at %s already. "+
			"If that is wrong, remove that stack's former backend", by, address),
		Problems: []fault.Problem{{Location: "former_backend", Message: "one state becomes one stack"}},
	}, "cmpd amend %s --former-backend none", by)
}

// amendFormerBackend is an operator's work, since it decides whose outputs other stacks get.
func (s *Service) amendFormerBackend(
	ctx context.Context, caller auth.Caller, idOrName string, backend driver.Backend,
) (*Stack, error) {
	return s.edit(ctx, caller, idOrName, func(tx pgx.Tx, stack *Stack) (string, error) {
		if err := caller.RequireTo(auth.OperateAll, "change a stack's former backend"); err != nil {
			return "", err
		} else if backend.IsNone() {
			return "no former backend", s.SetFormerBackend(ctx, tx, stack, nil, backend)
		} else if err := stack.CheckLive(); err != nil {
			return "", err
		}
		inputs, err := s.Inputs(ctx, tx, stack, 0)
		if err != nil {
			return "", err
		}
		err = s.SetFormerBackend(ctx, tx, stack, inputs.Item, backend)
		return "former backend " + jsonval.Text(stack.FormerBackend), err
	})
}
