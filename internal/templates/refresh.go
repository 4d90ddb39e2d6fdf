package templates

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/filetree"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/git"
)

// Discovered is the topic that is notified when a source has been read.
const Discovered = "templates"

// Discovery is how the reading of a config provider's source last went.
type Discovery struct {
	Commit   string     `json:"commit" doc:"Empty for an upload."`
	ReadAt   time.Time  `json:"read_at" doc:"When it last succeeded."`
	Error    string     `json:"error" doc:"Why the last try failed; empty if it did not. The templates stay as they were."`
	DueAt    *time.Time `json:"due_at,omitempty" doc:"When it is read next."`
	Warnings []string   `json:"warnings,omitempty" doc:"The tags that were moved or can't be read, and the items whose newest template is gone or broken."`
}

// reading is a source as it was read.
type reading struct {
	head      git.Head
	digest    string
	templates []driver.Found
	// filesDigests holds, by path, the version that each template's driver gave it.
	filesDigests map[string]string
	// tags are those that were new.
	tags        []taggedReading
	tagWarnings []string
}

// discoverStored makes the modules of a config provider's source its newest templates.
func (s *Service) discoverStored(ctx context.Context, c *defs.Checker, provider *ConfigProvider) error {
	credential, ok := s.checkProvider(ctx, c, provider)
	if !ok || provider.Source == "" {
		return nil
	}
	// The secret store may be of this batch, which only the checker's transaction sees.
	unread, err := s.creds.Locate(ctx, c.DB, credential)
	if err != nil {
		_, field := provider.sourceCredential()
		c.Fail(field, err)
		return nil
	}
	result, done := defs.Outside(c, "source", func(ctx context.Context) (reading, error) {
		r, err := s.read(ctx, provider, unread)
		if err == nil {
			err = s.readTags(ctx, *provider, unread, &r)
		}
		return r, err
	})
	if !done {
		return nil
	}
	c.Warnings = append(c.Warnings, result.tagWarnings...)
	sealed, err := s.sealAll(result)
	if err != nil {
		return err
	}
	if err := storeDiscovery(ctx, c.DB, provider, result, sealed); err != nil {
		return err
	}
	for _, tagged := range result.tags {
		if sealed, err = s.sealAll(tagged.reading); err != nil {
			return err
		}
		if err := storeTag(ctx, c.DB, provider, tagged, sealed); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) sealAll(r reading) (sealed []sealedTemplate, err error) {
	sealed = make([]sealedTemplate, len(r.templates))
	for i, t := range r.templates {
		if sealed[i], err = s.sealTemplate(t, r.digest); err != nil {
			return nil, err
		}
	}
	return sealed, nil
}

func (s *Service) read(ctx context.Context, provider *ConfigProvider, unread creds.Unread) (reading, error) {
	credential, errCredential := unread.Read(ctx)
	auth := git.AuthOf(credential.Reveal, git.Origin(provider.Source))
	r := reading{digest: provider.Source}
	var source *filetree.Tree
	var err error
	switch {
	case !git.IsURL(provider.Source):
		source, err = s.loadSource(ctx, r.digest) // only its modules need the credential, and they can do without news
	case errCredential != nil:
		err = errCredential
	default:
		r, source, err = s.download(ctx, provider, auth)
	}
	if err != nil {
		return r, err
	}
	if r.templates, err = s.reader.Discover(ctx, source); err != nil {
		return r, err
	}
	return r, s.keepVersions(ctx, provider, &r, auth)
}

// download gives the files of a git source, which are stored. It fetches nothing for the commit that it read last.
func (s *Service) download(
	ctx context.Context, provider *ConfigProvider, auth git.Auth,
) (r reading, source *filetree.Tree, err error) {
	last, err := lastReading(ctx, s.pool, provider)
	if err != nil {
		return r, nil, err
	}
	repository := git.Source{URL: provider.Source, Ref: provider.Ref, Auth: auth}
	if r.head, source, err = git.Read(ctx, s.scratch, repository, last.head); err != nil {
		return r, nil, err
	}
	if source == nil {
		if source, err = s.loadSource(ctx, last.digest); err != nil || !git.CanHaveMore(source) {
			return last, source, err
		}
		if r.head, source, err = git.Read(ctx, s.scratch, repository, git.Head{}); err != nil {
			return r, nil, err
		}
	}
	r.digest, err = s.Save(ctx, source)
	return r, source, err
}

// Upload is Save for a tar.gz, without what its .terraformignore files name.
func (s *Service) Upload(ctx context.Context, caller auth.Caller, archive io.Reader) (string, error) {
	if err := caller.Require(auth.Design); err != nil {
		return "", err
	}
	source, err := unpackUpload(archive)
	if err != nil {
		return "", err
	}
	digest, err := s.Save(ctx, source)
	if err != nil {
		return "", err
	}
	return digest, audit.Record(ctx, s.pool, caller, "upload", digest)
}

func unpackUpload(archive io.Reader) (*filetree.Tree, error) {
	source, err := filetree.FromArchive(archive)
	if err != nil {
		return nil, err
	}
	return source, source.DropIgnored()
}

// Replace makes a tar.gz the source of a config provider, which it makes if need be, and discovers its templates.
func (s *Service) Replace(
	ctx context.Context, caller auth.Caller, name string, archive io.Reader,
) (*ConfigProvider, error) {
	digest, err := s.Upload(ctx, caller, archive)
	if err != nil {
		return nil, err
	}
	ref := s.Providers.Ref(name)
	found, err := s.store.Get(ctx, caller, ref)
	if fault.CodeOf(err) == fault.NotFound {
		found.Definition = &ConfigProvider{Header: defs.Header{Kind: ref.Kind, Name: name}}
	} else if err != nil {
		return nil, err
	}
	provider := found.Definition.(*ConfigProvider)
	provider.Source, provider.Ref, provider.Tags, provider.DiscoverInterval = digest, "", "", ""
	return provider, s.storeAgain(ctx, caller, found)
}

// Discover reads a config provider's source again. A failure leaves its templates as they were.
func (s *Service) Discover(ctx context.Context, caller auth.Caller, name string) error {
	found, err := s.store.Get(ctx, caller, s.Providers.Ref(name))
	if err != nil {
		return err
	}
	if err := caller.Require(auth.Design); err != nil {
		return err
	}
	provider := found.Definition.(*ConfigProvider)
	if provider.Source == "" {
		return fault.New(fault.Conflict, "the config provider %s has no source yet: upload one", name)
	}
	before, _ := selectDiscovery(ctx, s.pool, name)
	err = s.storeAgain(ctx, caller, found)
	if invalid, ok := errors.AsType[*fault.Error](err); ok && len(invalid.Problems) > 0 {
		invalid.Message = "the source could not be read"
		if err := markDiscoveryFailed(ctx, s.pool, provider, invalid.Problems[0].Message); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	now, _ := selectDiscovery(ctx, s.pool, name)
	for _, warning := range now.Warnings {
		if !slices.Contains(before.Warnings, warning) {
			if err := audit.Record(ctx, s.pool, caller, "tag warning",
				"ConfigProvider "+name+", "+warning); err != nil {
				return err
			}
		}
	}
	if after, _ := s.LastDiscovery(ctx, auth.Server, name); after.Commit != before.Commit {
		target := append([]string{"ConfigProvider " + name + ", " + after.Commit}, after.Warnings...)
		return audit.Record(ctx, s.pool, caller, "new commit", strings.Join(target, "; "))
	}
	return nil
}

func (s *Service) storeAgain(ctx context.Context, caller auth.Caller, found defs.Found) error {
	unchanged := func(now defs.Found) bool { return now.Version == found.Version }
	_, err := s.store.Apply(ctx, caller, defs.Batch{Documents: []any{jsonval.Of(found.Definition)}, If: unchanged})
	return err
}

// LastDiscovery says how the reading of a config provider's source last went.
func (s *Service) LastDiscovery(ctx context.Context, caller auth.Caller, name string) (Discovery, error) {
	if _, err := s.store.Get(ctx, caller, s.Providers.Ref(name)); err != nil {
		return Discovery{}, err
	}
	discovery, err := selectDiscovery(ctx, s.pool, name)
	if errors.Is(err, pgx.ErrNoRows) {
		return Discovery{}, fault.New(fault.NotFound, "there is no config provider %q with a source", name)
	} else if err != nil {
		return Discovery{}, err
	}
	inTrouble, err := s.ItemsInTrouble(ctx, s.pool, name)
	discovery.Warnings = append(discovery.Warnings, inTrouble...)
	return discovery, err
}

// KeepDiscovering reads each git source when it is due, until ctx ends. Of several servers, one reads it.
func (s *Service) KeepDiscovering(ctx context.Context, log *slog.Logger) {
	for {
		// Should the database be away, the next round asks again.
		if name, err := claimDueDiscovery(ctx, s.pool); err == nil {
			if err := s.Discover(ctx, auth.Server, name); err != nil && ctx.Err() != nil {
				// Without this, the next server would wait for the claim to run out.
				release, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
				_ = makeDiscoveryDue(release, s.pool, name) // that wait is all that a failure costs
				cancel()
			} else if err != nil {
				log.Warn("a scheduled discovery failed", "config_provider", name, "error", err)
			}
			continue
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}
