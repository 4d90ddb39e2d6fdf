package creds

import (
	"context"

	"cmpd/internal/platform/postgres"
)

// SSHType is that of a credential which signs in to a host.
const SSHType = "ssh"

// TypeKey has the SSHType among the NodeHandles. No field can have this name.
const TypeKey = "@type"

// NodeHandles gives what a step gets for its node's credential. One for git has the same fields as one for a host, so
// the latter also says its type.
func (c *Credential) NodeHandles() map[string]any {
	handles := c.Handles()
	if c.Type == SSHType {
		handles[TypeKey] = SSHType
	}
	return handles
}

// RevealAll gives every field in clear.
func (c *Credential) RevealAll() map[string]string {
	fields := map[string]string{}
	for name := range c.Fields {
		fields[name] = c.Reveal(name)
	}
	return fields
}

func (s *Service) addHosts(ctx context.Context, db postgres.DB, trial *Trial, credential *Credential) error {
	findings, err := s.TryHosts(ctx, db, credential)
	for _, finding := range findings {
		trial.add(finding.Subject, finding.Result, "%s", finding.Detail)
	}
	if len(findings) == 0 {
		trial.add("sign-in", NotTried, "no config provider has the credential and an ssh:// url")
	}
	return err
}
