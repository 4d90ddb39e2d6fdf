package templates

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"cmpd/internal/creds"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/git"
)

// GitName is what people call a version from git: its first tag, or else its first commit. It is empty for an upload.
type GitName struct {
	Tag         string     `json:"tag,omitempty" doc:"The first tag that has this template version."`
	Commit      string     `json:"commit,omitempty" doc:"That tag's commit, or else the first that had it."`
	Subject     string     `json:"subject,omitempty" doc:"The commit's."`
	CommittedAt *time.Time `json:"committed_at,omitempty"`
}

// Describe gives a version's name for people.
func (n GitName) Describe(version string) string {
	switch {
	case n.Tag != "":
		return n.Tag
	case n.CommittedAt != nil:
		return fmt.Sprintf("%.8s %s (%s)", n.Commit, jsonval.Shorten(n.Subject, 50),
			n.CommittedAt.UTC().Format(time.DateOnly))
	}
	return fmt.Sprintf("%.12s", strings.TrimPrefix(version, DigestPrefix))
}

// tagsAtOnce is how many new tags one discovery reads, since each is a download.
const tagsAtOnce = 50

// taggedReading is a source as it was read at a tag.
type taggedReading struct {
	tag string
	reading
}

// readTags reads the source at each tag that is new. A tag keeps the commit that it was first read at, so that moving
// it changes no item and no stack. Neither that nor a tag that can't be read fails the discovery.
func (s *Service) readTags(ctx context.Context, provider ConfigProvider, unread creds.Unread, r *reading) error {
	if provider.Tags == "" && provider.Ref == "" || !git.IsURL(provider.Source) {
		return nil
	}
	tags, err := s.wantedTags(ctx, provider, unread)
	if err != nil {
		return err
	}
	known, err := selectKnownTags(ctx, s.pool, &provider)
	if err != nil {
		return err
	}
	left := 0
	for _, tag := range tags {
		switch first := known[tag.Name]; {
		case first == tag.Commit:
		case first != "":
			r.tagWarnings = append(r.tagWarnings, fmt.Sprintf(
				"the tag %s was moved from %.8s to %.8s. Here it still means %.8[2]s: give the new commit a new tag",
				tag.Name, first, tag.Commit))
		case tag.Commit == r.head.Hash:
			r.tags = append(r.tags,
				taggedReading{tag.Name, reading{head: r.head, digest: r.digest, templates: r.templates}})
		case len(r.tags) >= tagsAtOnce:
			left++
		default:
			provider.Ref = "refs/tags/" + tag.Name
			switch tagged, err := s.read(ctx, &provider, unread); {
			case err == nil:
				r.tags = append(r.tags, taggedReading{tag.Name, tagged})
			case fault.CodeOf(err) == fault.Internal:
				return err
			default:
				r.tagWarnings = append(r.tagWarnings, fmt.Sprintf("the tag %s can't be read: %s", tag.Name, err))
			}
		}
	}
	if left > 0 {
		r.tagWarnings = append(r.tagWarnings, fmt.Sprintf("%d older tags are left for the next discovery", left))
	}
	return nil
}

// wantedTags gives those that match the pattern, and the ref if that is a tag.
func (s *Service) wantedTags(ctx context.Context, provider ConfigProvider, unread creds.Unread) ([]git.Tag, error) {
	credential, err := unread.Read(ctx)
	if err != nil {
		return nil, err
	}
	source := git.Source{URL: provider.Source, Auth: git.AuthOf(credential.Reveal, git.Origin(provider.Source))}
	tags, err := git.Tags(ctx, s.scratch, source)
	return slices.DeleteFunc(tags, func(tag git.Tag) bool {
		matches, _ := path.Match(provider.Tags, tag.Name)
		return !matches && tag.Name != strings.TrimPrefix(provider.Ref, "refs/tags/")
	}), err
}
