package templates

import (
	"context"

	"cmpd/internal/creds"
	"cmpd/internal/platform/fault"
)

// VersionAt gives the version that a template has at a commit of its config provider's repository, named by its whole
// hash. An order can then ask for that version. Which one is the newest does not change.
func (s *Service) VersionAt(
	ctx context.Context, provider ConfigProvider, path, commit string,
) (version string, err error) {
	r, err := s.readCommit(ctx, provider, commit)
	if err != nil {
		return "", err
	}
	for _, t := range r.templates {
		if t.Path != path {
			continue
		}
		sealed, err := s.sealTemplate(t, r.digest)
		if err != nil {
			return "", err
		}
		return t.Version, insertOlderTemplate(ctx, s.pool, provider.Name, sealed)
	}
	return "", fault.New(fault.Invalid, "the commit %s has no template at %q", commit, path)
}

func (s *Service) readCommit(ctx context.Context, provider ConfigProvider, commit string) (reading, error) {
	unread, err := s.locateCredential(ctx, &provider)
	if err != nil {
		return reading{}, err
	}
	provider.Ref = commit
	r, err := s.read(ctx, &provider, unread)
	if err == nil && r.head.Hash != commit {
		err = fault.New(fault.Invalid, "a branch or tag has the name of the commit %s", commit)
	}
	return r, err
}

// locateCredential finds the one that reads a config provider's source, if it has one.
func (s *Service) locateCredential(ctx context.Context, provider *ConfigProvider) (unread creds.Unread, err error) {
	var credential *creds.Credential
	if name, _ := provider.sourceCredential(); name != "" {
		if credential, err = s.creds.Credentials.Get(ctx, s.pool, name); err != nil {
			return unread, err
		}
	}
	return s.creds.Locate(ctx, s.pool, credential)
}
