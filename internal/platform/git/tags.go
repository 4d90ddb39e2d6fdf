package git

import (
	"context"
	"strings"
)

// Tag is one of a repository's, with the commit that it names now.
type Tag struct{ Name, Commit string }

// Tags lists a repository's, the highest version first. It downloads nothing.
func Tags(ctx context.Context, scratch string, source Source) (tags []Tag, err error) {
	err = withReader(ctx, scratch, source, func(ctx context.Context, r *reader) error {
		remote := repository{reader: r, dir: r.scratch, url: source.URL}
		listed, err := remote.run(ctx, "ls-remote", "--tags", "--sort=-version:refname", "--", source.URL)
		commits := map[string]string{}
		for line := range strings.Lines(listed) {
			hash, full, _ := strings.Cut(strings.TrimSpace(line), "\t")
			// An annotated tag is listed again, with ^{} and its commit.
			name, isPeeled := strings.CutSuffix(strings.TrimPrefix(full, "refs/tags/"), "^{}")
			if isPeeled || commits[name] == "" {
				commits[name] = hash
			}
			if !isPeeled {
				tags = append(tags, Tag{Name: name})
			}
		}
		for i, tag := range tags {
			tags[i].Commit = commits[tag.Name]
		}
		return err
	})
	return tags, err
}
