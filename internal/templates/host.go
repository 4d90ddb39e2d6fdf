package templates

import (
	"context"

	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/executor/ssh"
	"cmpd/internal/platform/postgres"
)

// A url is a host's only if it is written as one, and its credential is of the type ssh and has a key. Any other is the
// name of some workers' node, even if it starts with ssh://.

// RunsOnHost reports whether a config provider's templates run on an SSH host.
func (s *Service) RunsOnHost(ctx context.Context, db postgres.DB, name string) (bool, error) {
	provider, err := s.Providers.Get(ctx, db, name)
	if err != nil || !ssh.IsAddress(provider.URL) || provider.Credential == "" {
		return false, err
	}
	credential, err := s.creds.Credentials.Get(ctx, db, provider.Credential)
	return err == nil && credential.Type == creds.SSHType && credential.RevealOrStandIn("private_key") != "", err
}

// checkHost refuses what is meant for a host and can't work, unless it is stored already and so may name a node.
func (s *Service) checkHost(ctx context.Context, c *defs.Checker, provider *ConfigProvider) {
	previous, _ := c.Previous.(*ConfigProvider)
	if !driver.IsHostAddress(provider.URL) ||
		previous != nil && previous.URL == provider.URL && previous.Credential == provider.Credential {
		return
	}
	credential, err := s.creds.Credentials.Get(ctx, c.DB, provider.Credential)
	if err != nil || credential.Type != creds.SSHType { // one that is missing is reported as such
		c.Warnings = append(c.Warnings, "the config provider "+provider.Name+" has no credential of the type ssh, "+
			"so its url is taken for the name of a worker's --node, and not for a host to sign in to")
		return
	}
	if _, err := ssh.ParseAddress(provider.URL); err != nil {
		c.Add("url", "%s", err)
	}
	if credential.RevealOrStandIn("private_key") == "" || credential.RevealOrStandIn("known_hosts") == "" {
		c.Add("credential", "a credential for a host needs private_key and known_hosts, which ssh-keyscan HOST prints")
	}
}
