// Package creds holds cloud credentials and accounts, and works out what of them a template is given.
package creds

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"cmpd/internal/agents"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/issuer"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/outbound"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/users"
)

// Service reads credentials, service accounts, credential mappings and secret stores.
type Service struct {
	Credentials defs.Table[*Credential]
	Accounts    defs.Table[*Account]
	Mappings    defs.Table[*Mapping]
	Stores      defs.Table[*Store]
	// CheckBlock reports a mapping's block if there is none of that name. Blocks are above this package.
	CheckBlock func(ctx context.Context, c *defs.Checker, location, name string)
	// Offers is the CMDB.
	Offers Offers
	// TryHosts signs in to each host that has a credential of the SSHType, which has been read.
	TryHosts func(ctx context.Context, db postgres.DB, credential *Credential) ([]Finding, error)
	// TryToken does so with one of the TFEType, at each config provider that has it.
	TryToken func(ctx context.Context, db postgres.DB, token *Credential, relay outbound.Relay) ([]Finding, error)

	users  *users.Service
	agents *agents.Service
	issuer *issuer.Service
	// verified holds a digest for each AWS key that is known to be its account's.
	verified sync.Map
}

// New registers the four kinds.
func New(store *defs.Store, people *users.Service, pools *agents.Service, tokens *issuer.Service) *Service {
	s := &Service{users: people, agents: pools, issuer: tokens}
	s.Credentials = defs.Register(store, defs.Kind[*Credential]{
		Name: "Credential", Plural: "credentials", Prepare: keepFields, Check: s.checkCredential, Mask: maskFields,
	})
	s.Accounts = defs.Register(store, defs.Kind[*Account]{
		Name: "ServiceAccount", Plural: "service-accounts", Prepare: prepareAccount, Check: s.checkAccount,
		Stored: s.storeOffers, Deleted: s.withdrawOffers,
	})
	s.Mappings = defs.Register(store, defs.Kind[*Mapping]{
		Name: "CredentialMapping", Plural: "credential-mappings", Check: s.checkMapping,
	})
	s.Stores = defs.Register(store, defs.Kind[*Store]{
		Name: "SecretStore", Plural: "secret-stores", Prepare: prepareStore, Check: checkStore, Mask: maskStore,
	})
	return s
}

// Credential is what signs in to a cloud or a source.
type Credential struct {
	defs.Header
	Type   string           `json:"type" doc:"aws, azure, google, vsphere, ibm, git, ssh, tfe, or a name of your own."`
	Fields map[string]Field `json:"fields"`

	// ends is set for temporary AWS keys, and isRenewed where a run gets new ones.
	ends      time.Time
	isRenewed bool
}

// credentialType is what cmpd knows of a well-known type. Any other type has the fields it is given, all secret.
type credentialType struct {
	required, optional []string
	// names are the fields that only identify, such as a user name. They are never shown either, but are not
	// masked by value, since a subscription's id, say, is part of every resource's id.
	names []string
	// isOpen is set for a type that an earlier release did not know, so that its credentials may have any field.
	isOpen bool
}

var credentialTypes = map[string]credentialType{
	awsType: {
		required: []string{"access_key", "secret_key"}, optional: []string{"token"}, names: []string{"access_key"},
	},
	"azure": {
		required: []string{"tenant_id", "client_id", "client_secret"},
		optional: []string{"subscription_id"}, names: []string{"tenant_id", "client_id", "subscription_id"},
	},
	"git": {
		optional: []string{"token", "username", "password", "hosts", "private_key", "known_hosts", "ca_certificate"},
		names:    []string{"username", "hosts", "known_hosts", "ca_certificate"},
	},
	SSHType: {
		optional: []string{"private_key", "known_hosts", "passphrase"}, names: []string{"known_hosts"}, isOpen: true,
	},
	"google":  {required: []string{"credentials"}, optional: []string{"project"}, names: []string{"project"}},
	"vsphere": {required: []string{"user", "password", "vsphere_server"}, names: []string{"user", "vsphere_server"}},
	TFEType:   {required: []string{"token"}, optional: []string{"ca_certificate"}, names: []string{"ca_certificate"}},
	"ibm": {
		required: []string{"ibmcloud_api_key"},
		optional: []string{"iaas_classic_username", "iaas_classic_api_key"}, names: []string{"iaas_classic_username"},
	},
}

// KnownField is a field of a well-known type of credential.
type KnownField struct {
	Name string
	// Proves is false for one that only names, such as a user name.
	Required, Proves bool
}

// KnownTypes gives the fields of each well-known type, the required ones first.
func KnownTypes() map[string][]KnownField {
	types := map[string][]KnownField{}
	for name, known := range credentialTypes {
		for _, field := range slices.Concat(known.required, known.optional) {
			types[name] = append(types[name], KnownField{
				Name: field, Required: slices.Contains(known.required, field),
				Proves: !slices.Contains(known.names, field),
			})
		}
	}
	return types
}

var fieldName = regexp.MustCompile(`^[\w-]+$`)

func keepFields(c *defs.Checker, credential, previous *Credential) {
	previous = cmp.Or(previous, &Credential{})
	for _, name := range defs.Keys(credential.Fields) {
		credential.Fields[name] = credential.Fields[name].toStore(c, "fields."+name, previous.Fields[name])
	}
}

func maskFields(_ context.Context, _ postgres.DB, credential *Credential) {
	for name, field := range credential.Fields {
		credential.Fields[name] = field.masked()
	}
}

func (s *Service) checkCredential(ctx context.Context, c *defs.Checker, credential *Credential) error {
	c.Require("type", credential.Type)
	known := credentialTypes[credential.Type]
	knownFields := slices.Concat(known.required, known.optional)
	for _, name := range defs.Keys(credential.Fields) {
		field, suggestion := credential.Fields[name], fault.Suggest(name, knownFields)
		switch {
		case !fieldName.MatchString(name):
			// The name is not shown: with the space after its colon missing, it holds the secret.
			c.Add("fields", "a field's name has letters, digits, _ and - only; is a space missing after a colon?")
		case !field.isSet():
			c.Add("fields."+name, "this field is empty")
		case strings.ContainsRune(field.value, 0):
			c.Add("fields."+name, "this field holds a NUL character")
		case !known.isOpen && !slices.Contains(knownFields, name) && strings.Contains(suggestion, "did you mean"):
			c.Add("fields."+name, "a credential of type %s has no such field%s", credential.Type, suggestion)
		case field.external != nil:
			s.Stores.Use(ctx, c, "fields."+name, field.external.Store)
		}
	}
	for _, name := range known.required {
		if _, ok := credential.Fields[name]; !ok {
			c.Add("fields."+name, "a credential of type %s needs this field", credential.Type)
		}
	}
	checkTFE(c, credential)
	if len(credential.Fields) == 0 && len(known.required) == 0 {
		c.Add("fields", "a credential needs at least one field")
	}
	return nil
}

// Reveal gives a field in clear; empty if the credential, which may be nil, lacks it or has not been read from its
// store. The line break that ends a file or a pasted value is no part of a one-line secret.
func (c *Credential) Reveal(name string) string {
	if c == nil {
		return ""
	}
	value := c.Fields[name].value
	if line := strings.TrimRight(value, "\r\n"); !strings.Contains(line, "\n") {
		return line
	}
	return value
}

// RevealOrStandIn is Reveal for the checks of a definition, which ask no secret store:
// a field that is there gives a word.
func (c *Credential) RevealOrStandIn(name string) string {
	if c != nil && c.Fields[name].external != nil {
		return cmp.Or(c.Reveal(name), "external")
	}
	return c.Reveal(name)
}

func (c *Credential) has(name string) bool { return c.RevealOrStandIn(name) != "" }

// Handles gives every field as a handle.
func (c *Credential) Handles() map[string]any {
	handles := map[string]any{}
	if c != nil {
		for name := range c.Fields {
			handles[name] = seal.Hide(c.Reveal(name))
		}
	}
	return handles
}

// AddSecrets tells the redactor the fields that are secret, and not mere names.
func (c *Credential) AddSecrets(redactor *seal.Redactor) {
	if c == nil {
		return
	}
	for name := range c.Fields {
		if slices.Contains(credentialTypes[c.Type].names, name) {
			continue
		}
		redactor.Add(c.Reveal(name))
		// Google's key is JSON, whose private part a provider may print alone.
		if key, err := jsonval.Decode([]byte(c.Reveal(name))); err == nil {
			redactor.Add(jsonval.At(key, "private_key"))
		}
	}
}
