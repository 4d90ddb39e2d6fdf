package enterprise

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/go-tfe"
)

// workspaceName is that of a workspace which cmpd makes. The end of an id is its random part.
func (s *session) workspaceName() string {
	id := s.request.StackID
	return "cmpd-" + strings.ReplaceAll(s.request.StackName, ".", "-") + "-" + id[max(0, len(id)-12):]
}

// findWorkspace goes by the id where the state has one, so that a workspace may be renamed. By its name, it takes only
// one that was made for this very stack.
func (s *session) findWorkspace(ctx context.Context) error {
	found, err := fetch(ctx, s.client, "reading the workspace", func() (*tfe.Workspace, error) {
		if s.copied.ID != "" {
			return s.Workspaces.ReadByID(ctx, s.copied.ID)
		}
		return s.Workspaces.Read(ctx, s.place.Organization, s.workspaceName())
	})
	switch {
	case errors.Is(err, tfe.ErrResourceNotFound):
		return s.acceptAbsence(ctx)
	case err != nil:
		return err
	case s.copied.ID == "" && !strings.Contains(found.Description, s.request.StackID):
		return fmt.Errorf("%s has a workspace %s already, which was not made for this stack", s.host, found.Name)
	}
	s.workspace = found
	return nil
}

// acceptAbsence is an error if anything would be made twice, or left behind, for lack of the workspace. The service
// says the same of one that the token may not see.
func (s *session) acceptAbsence(ctx context.Context) error {
	if err := s.checkOrganization(ctx); err != nil {
		return err
	}
	if s.copied.ID == "" || s.request.Destroy && s.isEmpty() && !s.copied.MayBeBehind {
		return nil
	}
	return fmt.Errorf("the stack's workspace %s (%s) is gone from %s, or the token may no longer see it. "+
		"cmpd makes no other in its place: mend the token, or abandon the stack", s.copied.Name, s.copied.ID, s.host)
}

// checkWorkspace is an error for one in which cmpd's runs can't be applied.
func checkWorkspace(workspace *tfe.Workspace) error {
	if workspace.ExecutionMode == "local" {
		return fmt.Errorf("the workspace %s only keeps a state: set its execution mode to remote or agent",
			workspace.Name)
	}
	if workspace.VCSRepo != nil {
		return fmt.Errorf("the workspace %s takes its code from %s: disconnect it from that repository",
			workspace.Name, workspace.VCSRepo.Identifier)
	}
	return nil
}

// engineVersion gives the item's, as a workspace takes it; nil if it names none.
func (s *session) engineVersion() *string {
	if version := strings.TrimLeft(s.request.Settings.EngineVersion, "= "); version != "" {
		return &version
	}
	return nil
}

func (s *session) createWorkspace(ctx context.Context, workingDirectory string) error {
	request := s.request
	options := tfe.WorkspaceCreateOptions{
		Name: new(s.workspaceName()), TerraformVersion: s.engineVersion(), WorkingDirectory: &workingDirectory,
		AutoApply: new(false), AllowDestroyPlan: new(true), SpeculativeEnabled: new(true),
		Description: new(fmt.Sprintf("The stack %s of cmpd (%s). Order its changes there.",
			request.StackName, request.StackID)),
	}
	err := s.call(ctx, "making the workspace", func() error {
		made, err := s.Workspaces.Create(ctx, s.place.Organization, options)
		if err == nil {
			s.workspace = made
			return nil
		}
		// This may be the repetition of a call whose answer was lost.
		if errFinding := s.findWorkspace(ctx); s.workspace != nil || errFinding != nil {
			return errFinding
		}
		return err
	})
	if err == nil {
		s.logf("Made the workspace %s in the organization %s at %s.", s.workspace.Name, s.place.Organization, s.host)
	}
	return err
}

func (s *session) updateWorkspace(ctx context.Context, workingDirectory string) error {
	var options tfe.WorkspaceUpdateOptions
	if version := s.engineVersion(); version != nil && *version != s.workspace.TerraformVersion {
		options.TerraformVersion = version
	}
	if workingDirectory != s.workspace.WorkingDirectory {
		options.WorkingDirectory = &workingDirectory
	}
	if options.TerraformVersion == nil && options.WorkingDirectory == nil {
		return nil
	}
	updated, err := fetch(ctx, s.client, "changing the workspace's settings", func() (*tfe.Workspace, error) {
		return s.Workspaces.UpdateByID(ctx, s.workspace.ID, options)
	})
	if err == nil {
		s.workspace = updated
	}
	return err
}

// removeWorkspace leaves one that has resources, whoever has made them, or in which a run may make some.
func (s *session) removeWorkspace(ctx context.Context) error {
	s.mayBeApplying = false
	err := s.call(ctx, "removing the workspace", func() error {
		workspace, err := s.Workspaces.ReadByID(ctx, s.workspace.ID)
		if err != nil {
			return unlessMissing(err)
		}
		if err := s.checkIdle(ctx); err != nil {
			return err
		}
		if _, err := s.readState(ctx); err != nil {
			return err
		} else if !s.isEmpty() {
			return fmt.Errorf("its state has %d resources", len(s.snapshot.Held()))
		}
		// A service that has the safe deletion says who may do without it.
		if workspace.Permissions == nil || workspace.Permissions.CanForceDelete == nil {
			return s.Workspaces.DeleteByID(ctx, workspace.ID)
		}
		err = s.Workspaces.SafeDeleteByID(ctx, workspace.ID)
		if errors.Is(err, tfe.ErrWorkspaceStillProcessing) || errors.Is(err, tfe.ErrWorkspaceLockedCannotDelete) {
			return passingError{reason: err.Error(), isBusy: true}
		}
		return err
	})
	if err == nil {
		s.logf("Removed the workspace %s.", s.workspace.Name)
		s.workspace = nil
	}
	return err
}
