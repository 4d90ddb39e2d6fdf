// Package enterprise has runs carried out by HCP Terraform or Terraform Enterprise, in a workspace for each stack. The
// service keeps the state, and cmpd a copy of it.
package enterprise

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-tfe"

	"cmpd/internal/driver"
	"cmpd/internal/executor"
	"cmpd/internal/platform/outbound"
)

// Service is how runs in a service are followed.
type Service struct {
	// Poll is the longest wait between two looks at a run. Zero is two seconds.
	Poll time.Duration
	// CancelGrace is for how long a run that was asked to stop is waited for. Zero is five minutes.
	CancelGrace time.Duration
	// ParseEvent reads a line of the engine's JSON output.
	ParseEvent func(line []byte) (driver.Event, executor.LineKind)
}

// SignIn tries a place's token, and says whose it is.
func (s Service) SignIn(ctx context.Context, place driver.Place, relay outbound.Relay) (string, error) {
	c := s.newClient(ctx, place, func(string) {})
	if err := c.connect(ctx, relay); err != nil {
		return "", err
	}
	user, err := fetch(ctx, c, "asking whose the token is", func() (*tfe.User, error) {
		return c.Users.ReadCurrent(ctx)
	})
	if err != nil {
		return "", err
	}
	if err := c.checkOrganization(ctx); err != nil {
		return "", err
	}
	return fmt.Sprintf("the token is that of %s, and sees the organization %s at %s",
		user.Username, place.Organization, c.host), nil
}

func (c *client) checkOrganization(ctx context.Context) error {
	_, err := fetch(ctx, c, "reading the organization", func() (*tfe.Organization, error) {
		return c.Organizations.Read(ctx, c.place.Organization)
	})
	if errors.Is(err, tfe.ErrResourceNotFound) {
		return fmt.Errorf("%s has no organization %s that the token may see", c.host, c.place.Organization)
	}
	return err
}
