package server

import (
	"context"
	"time"

	"cmpd/internal/issuer"
)

// startIssuer leaves a worker's own --public-url out of it, since only a server publishes the keys.
func (s *Server) startIssuer(ctx context.Context, tokens *issuer.Service) error {
	if s.settings.WorkerOnly {
		return nil
	}
	s.repeat(10*time.Minute, "rotating the signing keys", tokens.RotateIfDue)
	if s.settings.PublicURL == "" {
		return nil
	}
	replaced, err := tokens.SetURL(ctx, s.settings.PublicURL)
	if replaced != "" {
		s.log.Warn("tokens have a new issuer, which each cloud that trusted the old one has to be told of",
			"old", replaced, "new", s.settings.PublicURL)
	}
	return err
}
