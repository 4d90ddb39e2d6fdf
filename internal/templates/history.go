package templates

import (
	"context"

	"cmpd/internal/platform/git"
)

// Digests gives that of each template's files, by its path.
func (c *Code) Digests() map[string]string {
	digests := map[string]string{}
	for _, t := range c.Templates {
		digests[t.Path] = t.Version
	}
	return digests
}

// DigestsAt is Code.Digests for a commit of a config provider's repository.
func (s *Service) DigestsAt(ctx context.Context, provider, commit string) (map[string]string, error) {
	code, err := s.ReadRef(ctx, provider, commit)
	if err != nil {
		return nil, err
	}
	return code.Digests(), nil
}

// MergeBase gives the last commit that another shares with a ref of a config provider's repository, and the commit of
// that ref.
func (s *Service) MergeBase(ctx context.Context, provider, ref, commit string) (base, tip string, err error) {
	source, err := s.gitSource(ctx, provider, ref)
	if err != nil {
		return "", "", err
	}
	return git.MergeBase(ctx, s.scratch, source, commit)
}

// Later lists the commits that have followed one on a branch of a config provider's repository.
func (s *Service) Later(ctx context.Context, provider, branch, commit string) ([]string, error) {
	source, err := s.gitSource(ctx, provider, "refs/heads/"+branch)
	if err != nil {
		return nil, err
	}
	return git.Later(ctx, s.scratch, source, commit)
}

// KeepCommit stores the version that each template has at a commit of the branch that a config provider follows, under
// that commit's name, and gives them by path. Which ones are the newest does not change.
func (s *Service) KeepCommit(ctx context.Context, providerName, commit string) (map[string]string, error) {
	provider, err := s.Providers.Get(ctx, s.pool, providerName)
	if err != nil {
		return nil, err
	}
	r, err := s.readCommit(ctx, *provider, commit)
	if err != nil {
		return nil, err
	}
	sealed, err := s.sealAll(r)
	if err != nil {
		return nil, err
	}
	versions := map[string]string{}
	for _, t := range r.templates {
		versions[t.Path] = t.Version
	}
	return versions, storeCommit(ctx, s.pool, provider.Name, r.head, sealed)
}
