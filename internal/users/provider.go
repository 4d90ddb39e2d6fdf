package users

import (
	"cmp"
	"context"
	"net/netip"
	"net/url"
	"slices"

	"cmpd/internal/defs"
)

// IdentityProvider is an OpenID Connect server at which people sign in.
type IdentityProvider struct {
	defs.Header
	Title         string           `json:"title,omitempty" doc:"What the sign-in page calls it."`
	Issuer        string           `json:"issuer"`
	ClientID      string           `json:"client_id"`
	ClientSecret  *SignInSecret    `json:"client_secret,omitempty" doc:"Left out for a public client."`
	Scopes        []string         `json:"scopes,omitempty" doc:"Asked for besides openid; profile and email if left out."`
	UsernameClaim string           `json:"username_claim,omitempty" doc:"preferred_username if left out."`
	GroupsClaim   string           `json:"groups_claim,omitempty" doc:"groups if left out."`
	Everyone      *Grant           `json:"everyone,omitempty" doc:"What all get who sign in there."`
	Grants        map[string]Grant `json:"grants,omitempty" doc:"What each value of the groups claim gives."`
}

// Grant is what a user gets by signing in at a provider.
type Grant struct {
	Groups []string `json:"groups,omitempty"`
	Roles  []string `json:"roles,omitempty" enum:"admin,designer,operator,approver,requester,auditor"`
}

func prepareProvider(c *defs.Checker, p, previous *IdentityProvider) {
	previous = cmp.Or(previous, &IdentityProvider{})
	asGiven := func(secret string) string { return secret }
	p.ClientSecret = p.ClientSecret.toStore(c, "client_secret", previous.ClientSecret, asGiven)
	p.UsernameClaim, p.GroupsClaim = cmp.Or(p.UsernameClaim, "preferred_username"), cmp.Or(p.GroupsClaim, "groups")
	if len(p.Scopes) == 0 {
		p.Scopes = []string{"profile", "email"}
	}
}

func (s *Service) checkProvider(ctx context.Context, c *defs.Checker, p *IdentityProvider) error {
	c.Require("client_id", p.ClientID)
	if !isIssuer(p.Issuer) {
		c.Add("issuer", "this must be an https:// URL with no user or query; http:// is for loopback only")
	}
	checkGrant := func(location string, grant Grant) {
		checkRoles(c, location+".roles", grant.Roles)
		s.UseGroups(ctx, c, location+".groups", grant.Groups)
	}
	if p.Everyone != nil {
		checkGrant("everyone", *p.Everyone)
	} else if len(p.Grants) == 0 {
		c.Add("grants", "nobody could sign in: give grants, or everyone")
	}
	for _, value := range defs.Keys(p.Grants) {
		checkGrant("grants."+value, p.Grants[value])
	}
	return nil
}

func isIssuer(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "" {
		return false
	}
	address, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "https" || u.Scheme == "http" && (address.IsLoopback() || u.Hostname() == "localhost")
}

// grant gives all that the values of a groups claim come to.
func (p *IdentityProvider) grant(values []string) Grant {
	all := *cmp.Or(p.Everyone, &Grant{})
	for _, value := range values {
		all = Grant{slices.Concat(all.Groups, p.Grants[value].Groups), slices.Concat(all.Roles, p.Grants[value].Roles)}
	}
	sorted := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
	return Grant{sorted(all.Groups), sorted(all.Roles)}
}

// ProviderChoice is what anyone may know of a provider.
type ProviderChoice struct{ Name, Title string }

// ProviderChoices lists the providers, for a sign-in page.
func (s *Service) ProviderChoices(ctx context.Context) ([]ProviderChoice, error) {
	providers, err := s.providers.List(ctx, s.pool)
	choices := make([]ProviderChoice, len(providers))
	for i, p := range providers {
		choices[i] = ProviderChoice{p.Name, cmp.Or(p.Title, p.Name)}
	}
	return choices, err
}
