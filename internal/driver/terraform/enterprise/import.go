package enterprise

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/hashicorp/go-tfe"

	"cmpd/internal/driver"
	"cmpd/internal/platform/fault"
)

var validName = regexp.MustCompile(`^[\w-]+$`)

// Find gives a copy of the state of a workspace that cmpd did not make.
func (s Service) Find(ctx context.Context, request driver.Request, name string) ([]byte, error) {
	if !validName.MatchString(name) {
		return nil, fmt.Errorf("%q is not the name of a workspace, which has letters, digits, _ and -", name)
	}
	// An import that is tried again may have stored a copy already.
	earlier, err := s.newSession(ctx, request)
	if err != nil {
		return nil, err
	}
	request.State = nil
	session, err := s.newSession(ctx, request)
	if err != nil {
		return nil, err
	}
	session.copied.Serial = earlier.copied.Serial
	return session.find(ctx, name)
}

func (s *session) find(ctx context.Context, name string) (state []byte, err error) {
	if err := s.connect(ctx, s.request.Relay); err != nil {
		return nil, err
	}
	s.workspace, err = fetch(ctx, s.client, "reading the workspace", func() (*tfe.Workspace, error) {
		return s.Workspaces.Read(ctx, s.place.Organization, name)
	})
	if errors.Is(err, tfe.ErrResourceNotFound) {
		return nil, fmt.Errorf("the organization %s at %s has no workspace %s that the token may see",
			s.place.Organization, s.host, name)
	} else if err != nil {
		return nil, err
	}
	if _, err := s.readState(ctx); err != nil {
		return nil, err
	} else if s.isEmpty() {
		return nil, fmt.Errorf("the workspace %s has no resources, or the token may not read its state", name)
	}
	return s.nextCopy()
}

// lendVariables is setVariables for the plan of an import. That may yet be refused, and a sensitive value can't be read
// and put back, so nothing of the workspace is overwritten. It gives the plain values, which go with the run itself.
func (j *job) lendVariables(ctx context.Context) (ofRun []*tfe.RunVariable, err error) {
	present, err := j.listVariables(ctx)
	if err != nil {
		return nil, err
	}
	var kept []string
	for _, wanted := range j.variables() {
		switch {
		case !wanted.Sensitive:
			ofRun = append(ofRun, &tfe.RunVariable{Key: wanted.Key, Value: wanted.Value})
		case present[keyOf(&wanted)] != nil:
			kept = append(kept, wanted.Key)
		default:
			j.lent = append(j.lent, keyOf(&wanted))
			if err := j.createVariable(ctx, wanted); err != nil {
				return nil, err
			}
		}
	}
	if kept != nil {
		j.logf("Warning: this plan is made with the workspace's own %s, which the stack's next run overwrites.",
			fault.Some(kept, 20))
	}
	return ofRun, nil
}

func (j *job) takeBackVariables(ctx context.Context) error {
	present, err := j.listVariables(ctx)
	if err != nil {
		return err
	}
	for _, key := range j.lent {
		if present[key] == nil {
			continue
		}
		if err := j.deleteVariable(ctx, present[key]); err != nil {
			return err
		}
	}
	return nil
}
