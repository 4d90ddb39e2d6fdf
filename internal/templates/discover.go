package templates

import (
	"cmpd/internal/driver"
	"cmpd/internal/format/filetree"
)

// maxReadme is how many bytes of a README are kept for showing.
const maxReadme = 256 << 10

// discover has each driver look for its templates in a source.
func (s *Service) discover(source *filetree.Tree) []driver.Found {
	var all []driver.Found
	for _, d := range s.drivers {
		all = append(all, d.Discover(source)...)
	}
	return all
}

func (s *Service) sealTemplate(t driver.Found, digest string) (sealedTemplate, error) {
	config, err := s.key.SealJSON("template "+t.Version, t.Config)
	if err != nil {
		return sealedTemplate{}, err
	}
	readme := s.key.Seal("readme "+t.Version, t.Readme[:min(len(t.Readme), maxReadme)])
	return sealedTemplate{Found: t, digest: digest, config: config, readme: readme}, nil
}
