package creds

import (
	"context"
	"crypto/x509"

	"cmpd/internal/defs"
	"cmpd/internal/platform/outbound"
	"cmpd/internal/platform/postgres"
)

// TFEType is that of a credential for HCP Terraform or Terraform Enterprise.
const TFEType = "tfe"

func checkTFE(c *defs.Checker, credential *Credential) {
	pem := credential.Reveal("ca_certificate")
	if credential.Type == TFEType && pem != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(pem)) {
		c.Add("fields.ca_certificate", "this is no certificate in PEM")
	}
}

// addServices tries a token where config providers use it: from here, or from the network of the account that is given.
func (s *Service) addServices(
	ctx context.Context, db postgres.DB, trial *Trial, token *Credential, accounts []*Account,
) error {
	var relay outbound.Relay
	if len(accounts) > 0 {
		relay = s.Relay(accounts[0])
	}
	findings, err := s.TryToken(ctx, db, token, relay)
	for _, finding := range findings {
		trial.add(finding.Subject, finding.Result, "%s", finding.Detail)
	}
	if len(findings) == 0 {
		trial.add("sign-in", NotTried, "no config provider uses the credential, and it takes one to say where to ask")
	}
	return err
}
