package templates

import (
	"context"
	"crypto/sha256"
	"fmt"

	"cmpd/internal/driver"
	"cmpd/internal/platform/git"
)

// maxReadme is how many bytes of a README are kept for showing.
const maxReadme = 256 << 10

func (s *Service) sealTemplate(t driver.Found, digest string) (sealedTemplate, error) {
	config, err := s.key.SealJSON("template "+t.Version, t.Config)
	if err != nil {
		return sealedTemplate{}, err
	}
	readme := s.key.Seal("readme "+t.Version, t.Readme[:min(len(t.Readme), maxReadme)])
	return sealedTemplate{Found: t, digest: digest, config: config, readme: readme}, nil
}

// keepVersions gives the templates of a new reading the versions that they have so far, where their files are the same.
// One whose downloaded modules have moved since gets a new one.
func (s *Service) keepVersions(ctx context.Context, provider *ConfigProvider, r *reading, auth git.Auth) error {
	current, err := selectCurrent(ctx, s.pool, provider.Name)
	if err != nil {
		return err
	}
	r.filesDigests = map[string]string{}
	movedBy := map[string]string{}
	for i := range r.templates {
		t := &r.templates[i]
		r.filesDigests[t.Path] = t.Version
		// Without a digest of its files, only the whole source can tell that they are the same.
		if was := current[t.Path]; was.FilesDigest == t.Version || was.FilesDigest == "" && was.Source == r.digest {
			t.Version = was.Version
		}
		if err := s.followModules(ctx, t, auth, movedBy); err != nil {
			return err
		}
	}
	return nil
}

// followModules takes what each list of origins has been found to mean already.
func (s *Service) followModules(ctx context.Context, t *driver.Found, auth git.Auth, movedBy map[string]string) error {
	d, _ := s.reader.Drivers.For(t.Engine) // that driver has found it
	downloader, ok := d.(driver.Downloader)
	if !ok {
		return nil
	}
	all, err := selectOrigins(ctx, s.pool, t.Version)
	if err != nil {
		return err
	}
	for _, sealed := range all {
		origins, err := s.key.Open("origins "+t.Version, sealed)
		if err != nil {
			return err
		}
		moved, asked := movedBy[string(origins)]
		if !asked {
			if moved, err = downloader.Moved(ctx, origins, auth, s.scratch); err != nil {
				t.Warnings = append(t.Warnings, "it keeps the modules that it has downloaded: "+err.Error())
			}
			movedBy[string(origins)] = moved
		}
		if moved != "" {
			t.Version = fmt.Sprintf("%s%x", DigestPrefix, sha256.Sum256([]byte(t.Version+moved)))
			return s.followModules(ctx, t, auth, movedBy)
		}
	}
	return nil
}
