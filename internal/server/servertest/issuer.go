package servertest

import "github.com/coreos/go-oidc/v3/oidc"

// BecomeIssuer restarts the server with a public address that reaches it, and gives the link that has that address.
func (s *Server) BecomeIssuer() *Link {
	s.T.Helper()
	link := s.NewLink()
	s.Restart("--public-url", link.URL)
	link.Follow(s)
	return link
}

// Verify checks a run's token as a cloud would: against the keys that the issuer at the link publishes now.
func (l *Link) Verify(s *Server, token, audience string) (claims Value, err error) {
	provider, err := oidc.NewProvider(s.T.Context(), l.URL)
	if err != nil {
		return claims, err
	}
	verified, err := provider.Verifier(&oidc.Config{ClientID: audience}).Verify(s.T.Context(), token)
	if err != nil {
		return claims, err
	}
	err = verified.Claims(&claims.Any)
	return claims, err
}
