package creds

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"
	"time"
	"unicode"

	"cmpd/internal/defs"
	"cmpd/internal/issuer"
)

// WorkloadIdentity has an account's runs sign in with tokens that cmpd issues.
type WorkloadIdentity struct {
	Audience string `json:"audience,omitempty" doc:"Gives each run a token for this audience, in the file $CMPD_IDENTITY_TOKEN_FILE."`

	Role           string `json:"role,omitempty" doc:"AWS: the ARN of the role that trusts cmpd."`
	ReadRole       string `json:"read_role,omitempty" doc:"AWS: the role for the runs that only plan. The default is role."`
	ClientID       string `json:"client_id,omitempty" doc:"Azure: the application or managed identity that trusts cmpd."`
	TenantID       string `json:"tenant_id,omitempty" doc:"Azure: its tenant."`
	Provider       string `json:"provider,omitempty" doc:"Google: projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/NAME."`
	ServiceAccount string `json:"service_account,omitempty" doc:"Google: the address of the service account to act as, if any."`

	CloudAudience string        `json:"cloud_audience,omitempty" doc:"The audience of the cloud's token, if not the usual one."`
	Subject       issuer.Detail `json:"subject,omitempty" doc:"How much a token's sub names: stack, which is the default, item or account."`
	Duration      defs.Duration `json:"duration,omitempty" doc:"How long a token lasts, from 5m to 12h. The default is 1h."`
}

const (
	shortestToken = 5 * time.Minute
	usualToken    = time.Hour

	identityField = "workload_identity"
)

// The Terraform providers that cmpd can hand a token to.
const (
	awsProvider    = "aws"
	azureProvider  = "azurerm"
	googleProvider = "google"
)

// clouds lists the providers that it has fields for. That of a stored account, which may be nil, has one at most.
func (w *WorkloadIdentity) clouds() (providers []string) {
	if w == nil {
		return nil
	}
	if w.Role+w.ReadRole != "" {
		providers = append(providers, awsProvider)
	}
	if w.ClientID+w.TenantID != "" {
		providers = append(providers, azureProvider)
	}
	if w.Provider+w.ServiceAccount != "" {
		providers = append(providers, googleProvider)
	}
	return providers
}

// signsIn reports whether it takes the place of the account's credential. It may be nil.
func (w *WorkloadIdentity) signsIn() bool { return len(w.clouds()) > 0 }

func (w *WorkloadIdentity) roleFor(access issuer.Access) string {
	if access == issuer.Read {
		return cmp.Or(w.ReadRole, w.Role)
	}
	return w.Role
}

// request asks for a token for one of its audiences.
func (w *WorkloadIdentity) request(workload issuer.Workload, audience string) issuer.Request {
	return issuer.Request{
		Workload: workload, Detail: w.Subject, Audience: audience, Life: cmp.Or(w.Duration.Value(), usualToken),
	}
}

// checkIdentity takes nil for the mapping of a cloud that does not exist.
func (a *Account) checkIdentity(ctx context.Context, c *defs.Checker, mapping *Mapping) {
	w := a.WorkloadIdentity
	if w == nil {
		return
	}
	switch url, err := issuer.URL(ctx, c.DB); {
	case errors.Is(err, issuer.ErrNoURL):
		c.Add(identityField, "%s", err)
	case err != nil:
		c.Fail(identityField, err)
	case w.signsIn() && !strings.HasPrefix(url, "https://"):
		c.Warn("%s: a cloud trusts only an issuer on https, and the server's --public-url is %s", identityField, url)
	}
	w.checkToken(c)
	if w.signsIn() && (a.Credential != "" || a.Role != nil || a.WorkerIdentity) {
		c.Add(identityField, "this signs in to the cloud by itself: leave out credential, role and worker_identity")
	}
	for _, provider := range w.clouds() {
		w.checkCloud(c, provider, mapping, a.AccountID)
	}
	if mapping != nil && len(mapping.credentialFields()) > 0 && a.hasNoSignIn() {
		c.Warn("%s: with only an audience, nothing signs in to the cloud %s unless the template does",
			identityField, a.Cloud)
	}
}

// hasNoSignIn reports whether the account gives its cloud's provider neither a key nor a token.
func (a *Account) hasNoSignIn() bool {
	return a.Credential == "" && !a.WorkerIdentity && !a.WorkloadIdentity.signsIn()
}

func (w *WorkloadIdentity) checkToken(c *defs.Checker) {
	if !w.signsIn() && w.Audience == "" {
		c.Add(identityField, "this needs role for AWS, client_id and tenant_id for Azure, provider for Google, "+
			"or an audience")
	}
	if !w.signsIn() && w.CloudAudience != "" {
		c.Add(identityField+".cloud_audience",
			"this is for the token of AWS, Azure or Google; any other takes audience")
	}
	for _, field := range [][2]string{{"audience", w.Audience}, {"cloud_audience", w.CloudAudience}} {
		if len(field[1]) > 255 || strings.ContainsFunc(field[1], isSpaceOrControl) {
			c.Add(identityField+"."+field[0], "an audience has up to 255 bytes, and no space")
		}
	}
	if w.Subject != "" {
		defs.CheckChoice(c, identityField+".subject", w.Subject, issuer.ByStack, issuer.ByItem, issuer.ByAccount)
	}
	if d := w.Duration.Value(); w.Duration != "" && (d < shortestToken || d > issuer.LongestLife) {
		c.Add(identityField+".duration", "a token lasts from 5m to 12h")
	}
}

func isSpaceOrControl(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }

var (
	guid         = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	poolProvider = regexp.MustCompile(
		`^projects/\d+/locations/[a-z0-9-]+/workloadIdentityPools/[a-z0-9-]+/providers/[a-z0-9-]+$`)
	serviceAccount = regexp.MustCompile(`^([\w.-]+@[a-z0-9.-]+\.gserviceaccount\.com)?$`)
)

func (w *WorkloadIdentity) checkCloud(c *defs.Checker, provider string, mapping *Mapping, accountID string) {
	if mapping != nil && !mapping.Covers(provider) {
		c.Add(identityField, "this has fields for the provider %s, which the cloud %s does not serve",
			provider, mapping.Name)
		return
	}
	match := func(field, value string, shape *regexp.Regexp, what string) {
		if !shape.MatchString(value) {
			c.Add(identityField+"."+field, "this must be %s", what)
		}
	}
	switch provider {
	case awsProvider:
		checkRoleARN(c, identityField+".role", w.Role, accountID)
		if w.ReadRole != "" {
			checkRoleARN(c, identityField+".read_role", w.ReadRole, accountID)
		}
	case azureProvider:
		match("client_id", w.ClientID, guid, "the application's client id, which is a GUID")
		match("tenant_id", w.TenantID, guid, "the tenant's id, which is a GUID")
		if w.Subject == "" {
			c.Warn("%s: Azure matches a token's subject exactly, so each stack needs federated credentials "+
				"of its own; with subject: account, two serve them all", identityField)
		}
	case googleProvider:
		match("provider", w.Provider, poolProvider,
			"projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/NAME")
		match("service_account", w.ServiceAccount, serviceAccount,
			"a service account's address, such as cmpd@PROJECT.iam.gserviceaccount.com")
	}
}
