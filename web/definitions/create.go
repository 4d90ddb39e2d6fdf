package definitions

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/a-h/templ"

	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/issuer"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/templates"
	"cmpd/web/ui"
)

// create gives a form for the kinds that a first order needs, and YAML for the rest.
func (p pages) create(ctx context.Context, r *ui.Request) (templ.Component, error) {
	k, err := p.kind(r.Param("plural"))
	if err != nil {
		return nil, err
	}
	if err := r.Caller.Require(k.Write); err != nil {
		return nil, err
	}
	if name := r.Query("copy"); name != "" {
		text, err := p.duplicate(ctx, r.Caller, k.ref(name))
		return newYAMLPage(k, text), err
	}
	if form := forms[k.Name]; form != nil && r.Query("as") != "yaml" {
		c, err := p.choices(ctx, r)
		return form(k, c), err
	}
	text, err := starter(k)
	return newYAMLPage(k, text), err
}

var forms = map[string]func(kind, choices) templ.Component{
	"Credential": credentialForm, "ServiceAccount": accountForm,
	"ConfigProvider": providerForm, "CatalogItem": itemForm,
}

func (p pages) duplicate(ctx context.Context, caller auth.Caller, ref defs.Ref) (string, error) {
	found, err := p.Defs.Get(ctx, caller, ref)
	if err != nil {
		return "", err
	}
	found.Definition.Head().Name += "-copy"
	return asYAML(found.Definition)
}

// choices are what the forms offer.
type choices struct {
	credentials, clouds, accounts, groups, pools []defs.Definition
	// templates are those that can be ordered.
	templates []templates.Template
	// hasIssuer is set if an account can have a workload identity.
	hasIssuer bool
}

func (p pages) choices(ctx context.Context, r *ui.Request) (c choices, err error) {
	for kind, into := range map[string]*[]defs.Definition{
		"Credential": &c.credentials, "CredentialMapping": &c.clouds, "ServiceAccount": &c.accounts, "Group": &c.groups,
		"AgentPool": &c.pools,
	} {
		if *into, err = p.all(ctx, r, kind); err != nil {
			return c, err
		}
	}
	if _, err := issuer.URL(ctx, p.DB); err == nil {
		c.hasIssuer = true
	} else if !errors.Is(err, issuer.ErrNoURL) {
		return c, err
	}
	list, err := p.Templates.List(ctx, r.Caller, "", postgres.Page{Limit: math.MaxInt32})
	c.templates = slices.DeleteFunc(list.Items, func(t templates.Template) bool { return t.Error != "" })
	return c, err
}

// cloudFor guesses the cloud of an account with this credential, which may be none.
func (c choices) cloudFor(credential string) string {
	for _, def := range c.credentials {
		if def.Head().Name == credential {
			return def.(*creds.Credential).Type
		}
	}
	return ""
}

var typeNames = map[string]string{
	"aws": "AWS", "azure": "Azure", "git": "Git", "google": "Google Cloud", "ibm": "IBM Cloud", "ssh": "SSH host",
	"tfe": "HCP Terraform or Terraform Enterprise", "vsphere": "vSphere",
}

// fieldWords are the label and hint of a credential's field, where its name does not say enough.
var fieldWords = map[string]struct {
	label, hint string
	hasLines    bool
}{
	"aws.token":             {label: "Session token", hint: "Only for a temporary key."},
	"azure.tenant_id":       {label: "Tenant ID"},
	"azure.client_id":       {label: "Client ID"},
	"azure.subscription_id": {label: "Subscription ID", hint: "Left empty, the account's ID."},
	"git.token":             {hint: "For HTTPS, give a token, or a user name and password."},
	"git.hosts": {
		hint: "The only hosts that the token is sent to, with commas between them. Left empty, that of the source.",
	},
	"git.private_key": {hint: "For SSH, with the known hosts.", hasLines: true},
	"git.known_hosts": {hint: "The server's line of a known_hosts file.", hasLines: true},
	"git.ca_certificate": {
		label: "CA certificate", hint: "In PEM, for a server with a private authority.", hasLines: true,
	},
	"google.credentials": {label: "Key file", hint: "The JSON of a service account's key.", hasLines: true},
	"google.project":     {hint: "Left empty, the account's ID."},

	"ssh.private_key": {hint: "The key that signs in to the host, in OpenSSH's format or in PEM.", hasLines: true},
	"ssh.known_hosts": {hint: "What ssh-keyscan prints for the host. cmpd accepts no other key.", hasLines: true},
	"ssh.passphrase":  {hint: "Only if the private key has one."},

	"ibm.ibmcloud_api_key":      {label: "API key"},
	"ibm.iaas_classic_username": {label: "Classic infrastructure user"},
	"ibm.iaas_classic_api_key":  {label: "Classic infrastructure API key"},
	"vsphere.vsphere_server":    {label: "Server"},

	"tfe.token": {hint: "A team's or a user's. An organization's token can't start runs."},
	"tfe.ca_certificate": {
		label: "CA certificate", hint: "In PEM, for a server with a private authority.", hasLines: true,
	},
}
