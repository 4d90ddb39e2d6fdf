package git

import (
	"context"
	"strings"

	"cmpd/internal/platform/fault"
)

// MergeBase gives the last commit that another one shares with a source's ref, and the commit of that ref.
func MergeBase(ctx context.Context, scratch string, source Source, commit string) (base, tip string, err error) {
	err = withHistory(ctx, scratch, source, commit, func(ctx context.Context, r repository) error {
		if base, err = r.run(ctx, "merge-base", tipRef, commit); err != nil {
			return fault.New(fault.Invalid, "the commit %s has no history in common with %s", commit, source.Ref)
		}
		tip, err = r.run(ctx, "rev-parse", tipRef)
		return err
	})
	return strings.TrimSpace(base), strings.TrimSpace(tip), err
}

// Later lists the commits that a source's ref has gained since it had another one.
func Later(ctx context.Context, scratch string, source Source, commit string) (later []string, err error) {
	err = withHistory(ctx, scratch, source, commit, func(ctx context.Context, r repository) error {
		if _, err := r.run(ctx, "merge-base", "--is-ancestor", commit, tipRef); err != nil {
			return fault.New(fault.Invalid, "%s does not have the commit %s", source.Ref, commit)
		}
		listed, err := r.run(ctx, "rev-list", commit+".."+tipRef)
		later = strings.Fields(listed)
		return err
	})
	return later, err
}

// tipRef is where withHistory puts the source's ref.
const tipRef = "refs/tip"

// withHistory fetches all commits up to a source's ref and up to another, which is named by its whole hash.
// Where the server can leave their files out, it does.
func withHistory(
	ctx context.Context, scratch string, source Source, commit string, work func(context.Context, repository) error,
) error {
	if !IsWholeHash(commit) {
		return fault.New(fault.Invalid, "%.100q is not the hash of a commit", commit)
	}
	return withReader(ctx, scratch, source, func(ctx context.Context, r *reader) error {
		found, err := r.find(ctx, source)
		if err != nil {
			return err
		}
		repo, err := r.open(ctx, source.URL, found.hashLength)
		if err != nil {
			return err
		}
		if err := repo.download(ctx, "--filter=tree:0", "--", repo.url, found.name+":"+tipRef, commit); err != nil {
			return err
		}
		return work(ctx, repo)
	})
}
