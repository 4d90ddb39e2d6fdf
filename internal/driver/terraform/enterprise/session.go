package enterprise

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/go-tfe"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/tfstate"
)

// session is one step's view of its stack in the service.
type session struct {
	*client
	service Service
	request driver.Request
	// workspace is nil while the stack has none.
	workspace *tfe.Workspace
	// state is the newest that has been read, and copied says of what it is a copy.
	state  []byte
	copied tfstate.Workspace
	// snapshot is that of the state.
	snapshot *driver.Snapshot
	// isStored is set once the stack's own state names the workspace, so that a destroy removes it.
	isStored bool
}

// newSession calls nothing yet.
func (s Service) newSession(order context.Context, request driver.Request) (*session, error) {
	stored, err := tfstate.ParseOrEmpty(request.State)
	if err != nil {
		return nil, err
	}
	request.Redactor.Add(request.Place.Credential["token"])
	session := &session{
		client: s.newClient(order, request.Place, request.Log), service: s, request: request,
		state: []byte(tfstate.Empty), snapshot: &driver.Snapshot{},
	}
	switch copied := stored.Workspace; {
	case copied == nil && len(stored.Snapshot().Held()) > 0:
		return nil, errors.New("the stack's resources are in no workspace, and a run in one would make them again")
	case copied == nil:
		session.copied.Serial = stored.Serial
	case copied.IsRemoved:
		session.copied.Serial = copied.Serial
	default:
		session.state, session.copied, session.snapshot = request.State, *copied, stored.Snapshot()
		session.isStored = true
	}
	return session, nil
}

// open signs in, and finds the stack's workspace if it has one.
func (s *session) open(ctx context.Context) error {
	if err := s.connect(ctx, s.request.Relay); err != nil {
		return err
	}
	return s.findWorkspace(ctx)
}

// readState reads the workspace's state, unless it is the one that the session has. It reports whether it was another.
func (s *session) readState(ctx context.Context) (isNew bool, err error) {
	version, err := fetch(ctx, s.client, "asking for the workspace's state", func() (*tfe.StateVersion, error) {
		return s.StateVersions.ReadCurrent(ctx, s.workspace.ID)
	})
	if s.copied.StateVersion == "" && errors.Is(err, tfe.ErrResourceNotFound) {
		return false, nil
	} else if err != nil || version.ID == s.copied.StateVersion {
		return false, err
	}
	data, err := fetch(ctx, s.client, "downloading the state", func() ([]byte, error) {
		// Its URL may have expired since the last try.
		fresh, err := s.StateVersions.Read(ctx, version.ID)
		if err != nil {
			return nil, err
		} else if fresh.DownloadURL == "" {
			return nil, passingError{reason: "the state has no URL to download it from"}
		}
		return s.StateVersions.Download(ctx, fresh.DownloadURL)
	})
	if err != nil {
		return false, err
	}
	state, err := tfstate.Parse(data)
	if err != nil {
		return false, fmt.Errorf("the workspace %s: %w", s.workspace.Name, err)
	}
	snapshot := state.Snapshot()
	if len(snapshot.Resources) > 0 && tfstate.LacksSchemaMarks(state.TerraformVersion) {
		return false, fmt.Errorf("the state of the workspace %s was written by %w, and apply it once there",
			s.workspace.Name, tooOld(state.TerraformVersion))
	}
	s.request.Redactor.Add(snapshot.Secrets)
	s.state, s.snapshot, s.copied.StateVersion = data, snapshot, version.ID
	return true, nil
}

// tooOld is the error of an engine whose secrets can't be told. Elsewhere cmpd asks the providers, which it has not got
// for a run in a service.
func tooOld(version string) error {
	return fmt.Errorf("terraform %s, which does not mark all secrets in a state: give the workspace 1.8 or later",
		version)
}

// nextCopy gives the state as it is to be stored.
func (s *session) nextCopy() ([]byte, error) {
	s.copied.Serial++
	s.copied.Name = s.workspaceName()
	if s.workspace != nil {
		s.copied.ID, s.copied.Name = s.workspace.ID, s.workspace.Name
	}
	return tfstate.WithWorkspace(s.state, &s.copied)
}

func (s *session) storeState(ctx context.Context, observer driver.Observer) error {
	data, err := s.nextCopy()
	if err != nil {
		return err
	}
	s.isStored = true
	return s.store(ctx, func() error { return observer.State(ctx, data) })
}

// store offers something to an observer until that takes it, which it can't while the database is away.
func (s *session) store(ctx context.Context, offer func() error) error {
	const maxTries = 100
	for pause, tries := s.newPause(s.poll), 1; ; tries++ {
		err := offer()
		if err == nil {
			return nil
		}
		if tries == maxTries || errors.Is(err, driver.ErrWorkerLeaving) {
			return driver.RunError{Ending: driver.GoesOn, Err: err}
		}
		if err := pause.wait(ctx, 0); err != nil {
			return err
		}
	}
}

// isEmpty reports whether the state has nothing that a destroy would have to remove.
func (s *session) isEmpty() bool { return len(s.snapshot.Held()) == 0 }
