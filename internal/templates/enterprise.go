package templates

import (
	"cmp"
	"context"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/platform/outbound"
	"cmpd/internal/platform/postgres"
)

// The types of config provider. The first is the default.
const (
	OpenSource = "opensource"
	Enterprise = "enterprise"
)

const hcpTerraform = "https://app.terraform.io"

var organizationName = regexp.MustCompile(`^[\w-]+$`)

// Service names the organization that runs its templates, as driver.Place does. It is empty unless it is Enterprise.
func (p *ConfigProvider) Service() string {
	if p.Type != Enterprise {
		return ""
	}
	return driver.Place{Address: p.URL, Organization: p.Organization}.Service()
}

// prepareEnterprise writes the url in one way, so that only another host is a change of it.
func prepareEnterprise(provider *ConfigProvider) {
	if provider.Type == Enterprise {
		provider.URL = strings.ToLower(strings.TrimRight(cmp.Or(provider.URL, hcpTerraform), "/"))
	}
}

func (s *Service) checkType(ctx context.Context, c *defs.Checker, provider *ConfigProvider) error {
	switch provider.Type {
	case Enterprise:
		s.checkEnterprise(ctx, c, provider)
	case "", OpenSource:
		if provider.Organization != "" {
			c.Add("organization", "this is for a config provider of the type enterprise")
		}
	default:
		c.Add("type", "this must be %s or %s", OpenSource, Enterprise)
		return nil
	}
	previous, _ := c.Previous.(*ConfigProvider)
	if previous == nil || previous.Service() == provider.Service() {
		return nil
	}
	stacks, err := defs.UsersOfKind(ctx, c.DB, s.Providers.Ref(provider.Name), defs.StackKind)
	if stacks != "" {
		c.Add(changedField(previous, provider), "this would take the runs of %s away from their state, which %s has. "+
			"Make another config provider for new stacks", stacks, cmp.Or(previous.Service(), "cmpd"))
	}
	return err
}

func changedField(previous, provider *ConfigProvider) string {
	switch {
	case previous.Type != provider.Type:
		return "type"
	case previous.URL != provider.URL:
		return "url"
	}
	return "organization"
}

func (s *Service) checkEnterprise(ctx context.Context, c *defs.Checker, provider *ConfigProvider) {
	if !isServiceURL(provider.URL) {
		c.Add("url", "this must be https:// and a host, with no path, such as %s", hcpTerraform)
	}
	if c.Require("organization", provider.Organization); provider.Organization != "" &&
		!organizationName.MatchString(provider.Organization) {
		c.Add("organization", "an organization's name has letters, digits, _ and -")
	}
	if c.Require("credential", provider.Credential); provider.Credential == "" {
		return
	}
	// One that is missing is reported with the source's.
	if credential, err := s.creds.Credentials.Get(ctx, c.DB, provider.Credential); err == nil &&
		credential.Type != creds.TFEType {
		c.Add("credential", "this must be of the type tfe; one for the git source is the source_credential")
	}
}

// isServiceURL allows plain HTTP only where the token does not leave the machine.
func isServiceURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || text != u.Scheme+"://"+u.Host {
		return false
	}
	address, _ := netip.ParseAddr(u.Hostname()) // a name is no loopback address
	return u.Scheme == "https" || u.Scheme == "http" && (address.IsLoopback() || u.Hostname() == "localhost")
}

// tryToken signs in with a credential at each config provider that has it.
func (s *Service) tryToken(
	ctx context.Context, db postgres.DB, credential *creds.Credential, relay outbound.Relay,
) (findings []creds.Finding, err error) {
	providers, err := s.Providers.List(ctx, db)
	if err != nil {
		return nil, err
	}
	fields := map[string]string{}
	for name := range credential.Fields {
		fields[name] = credential.Reveal(name)
	}
	for _, provider := range providers {
		if provider.Type != Enterprise || provider.Credential != credential.Name {
			continue
		}
		place := driver.Place{Address: provider.URL, Organization: provider.Organization, Credential: fields}
		for _, d := range s.reader.Drivers {
			if delegator, ok := d.(driver.Delegator); ok {
				finding := creds.Finding{Subject: "config provider " + provider.Name, Result: creds.Passed}
				if finding.Detail, err = delegator.SignIn(ctx, place, relay); err != nil {
					finding.Result, finding.Detail = creds.Failed, err.Error()
				}
				findings = append(findings, finding)
			}
		}
	}
	return findings, nil
}
