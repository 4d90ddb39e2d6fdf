package creds

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/issuer"
	"cmpd/internal/platform/postgres"
)

// Local is the cloud, and the location, of templates that need no credential.
const Local = "local"

// Account is a cloud account.
type Account struct {
	defs.Header
	Cloud            string            `json:"cloud" doc:"The name of a CredentialMapping."`
	AccountID        string            `json:"account_id,omitempty" doc:"The account, subscription or project. Optional where there is no credential."`
	Credential       string            `json:"credential,omitempty"`
	Locations        []string          `json:"locations,omitempty"`
	Groups           []string          `json:"groups,omitempty" doc:"Who may order here. Left out, all."`
	Env              map[string]string `json:"env,omitempty" doc:"More environment for the engine. It is no place for secrets."`
	Role             *Role             `json:"role,omitempty" doc:"An AWS role to assume for each run."`
	WorkerIdentity   bool              `json:"worker_identity,omitempty" doc:"Use the worker's own AWS identity in place of a credential."`
	WorkloadIdentity *WorkloadIdentity `json:"workload_identity,omitempty" doc:"Sign in with tokens that cmpd issues, in place of a credential."`
	AgentPool        string            `json:"agent_pool,omitempty" doc:"The agents that run its engines and make its cloud calls, in place of a worker."`
	ArtifactBucket   string            `json:"artifact_bucket,omitempty" doc:"The S3 bucket for CloudFormation's large templates and local files. {location} stands for the order's."`
	ScanInterval     defs.Duration     `json:"scan_interval,omitempty" doc:"How often its resources are read into the CMDB, such as 6h."`
	OfferUnowned     []string          `json:"offer_unowned,omitempty" doc:"The classes of its unowned CIs that pools offer to requesters, and that scripts find."`
}

// Offers keeps the classes of unowned CIs that each account offers to requesters.
type Offers interface {
	UseClass(ctx context.Context, c *defs.Checker, location, name string) bool
	// Offer replaces what the account with that name offers.
	Offer(ctx context.Context, db postgres.DB, account, accountID string, classes []string) error
}

func (s *Service) storeOffers(ctx context.Context, c *defs.Checker, account *Account) error {
	return s.Offers.Offer(ctx, c.DB, account.Name, account.AccountID, account.OfferUnowned)
}

func (s *Service) withdrawOffers(ctx context.Context, db postgres.DB, account string) error {
	return s.Offers.Offer(ctx, db, account, "", nil)
}

// locationPlaceholder lets each location have its own bucket, as Lambda demands for a function's code.
const locationPlaceholder = "{location}"

var bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)

func prepareAccount(_ *defs.Checker, account, _ *Account) {
	if account.Cloud == Local && len(account.Locations) == 0 {
		account.Locations = []string{Local}
	}
	if account.hasNoSignIn() {
		account.AccountID = cmp.Or(account.AccountID, account.Name)
	}
}

func (s *Service) checkAccount(ctx context.Context, c *defs.Checker, account *Account) error {
	c.Require("account_id", account.AccountID)
	s.users.UseGroups(ctx, c, "groups", account.Groups)
	checkNoNUL(c, "account_id", account.AccountID)
	if len(account.Locations) == 0 {
		c.Add("locations", "an account needs at least one location")
	}
	for i, location := range account.Locations {
		at := fmt.Sprintf("locations[%d]", i)
		c.Require(at, location)
		checkNoNUL(c, at, location)
		bucket := strings.ReplaceAll(account.ArtifactBucket, locationPlaceholder, location)
		if bucket != "" && !bucketName.MatchString(bucket) {
			c.Add("artifact_bucket", "this must be a bucket's name: 3 to 63 small letters, digits, dots and hyphens")
		}
		if slices.Index(account.Locations, location) < i {
			c.Add(at, "%q is listed twice", location)
		}
	}
	for _, name := range defs.Keys(account.Env) {
		checkEnvName(c, "env."+name, name)
		checkNoNUL(c, "env."+name, account.Env[name])
	}
	for i, class := range account.OfferUnowned {
		s.Offers.UseClass(ctx, c, fmt.Sprintf("offer_unowned[%d]", i), class)
	}
	s.checkPool(ctx, c, account)
	previous, ok := c.Previous.(*Account)
	if ok && (previous.AccountID != account.AccountID || previous.Cloud != account.Cloud) {
		stacks, err := defs.UsersOfKind(ctx, c.DB, s.Accounts.Ref(account.Name), defs.StackKind)
		c.Fail("account_id", err)
		if stacks != "" {
			c.Add("account_id", "the account's id and cloud can't change while it holds %s", stacks)
		}
	}
	mapping, ok := s.Mappings.Use(ctx, c, "cloud", account.Cloud)
	if ok {
		account.checkSpelling(c, mapping)
	}
	account.checkIdentity(ctx, c, mapping)
	if account.Credential == "" {
		account.checkAWS(c, mapping, nil)
		if ok && len(mapping.credentialFields()) > 0 && !account.WorkerIdentity && account.WorkloadIdentity == nil {
			c.Add("credential", "an account of the cloud %s needs a credential, or a workload_identity", account.Cloud)
		}
		return nil
	}
	if credential, found := s.Credentials.Use(ctx, c, "credential", account.Credential); found && ok {
		c.Fail("credential", mapping.fits(credential))
		account.checkAWS(c, mapping, credential)
	}
	return nil
}

func checkNoNUL(c *defs.Checker, location, value string) {
	if strings.ContainsRune(value, 0) {
		c.Add(location, "this holds a NUL character")
	}
}

var (
	envName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// ownEnv would move the state, change the arguments, or put secrets in the log.
	ownEnv = regexp.MustCompile(
		`^(CMPD_.*|TF_(VAR_.*|CLI_.*|LOG.*|DATA_DIR|WORKSPACE|INPUT|IN_AUTOMATION|PLUGIN_CACHE.*|` +
			`REATTACH_PROVIDERS|APPEND_USER_AGENT|DISABLE_PLUGIN_TLS|SKIP_PROVIDER_VERIFY|ENCRYPTION))$`)
)

func checkEnvName(c *defs.Checker, location, name string) {
	if err := CheckEnvName(name); err != nil {
		c.Add(location, "%s", err)
	}
}

// CheckEnvName is an error if a definition may not set that variable for the engine.
func CheckEnvName(name string) error {
	switch {
	case !envName.MatchString(name):
		return fmt.Errorf("%q is not the name of an environment variable", name)
	case ownEnv.MatchString(name):
		return fmt.Errorf("%s can't be set: cmpd decides how the engine runs", name)
	}
	return nil
}

// Access is an account with all that it takes to work in one of its locations.
type Access struct {
	Account *Account
	Mapping *Mapping
	// Credential is nil for an account that has none.
	// Until Open, its external fields are empty, and no role is assumed.
	Credential *Credential
	Location   string
	// Further holds the places of a template's other providers and of its aliases, by TYPE or TYPE.ALIAS.
	Further map[string]Access
	// SecretFiles are set by Open, for the order's own access, if the run needs any.
	SecretFiles driver.SecretFiles

	// workload is set by Open.
	workload issuer.Workload
}

// env gives that of all the accounts, since one engine has one environment.
func (a Access) env() map[string]string {
	env := map[string]string{}
	for _, further := range a.Further {
		maps.Copy(env, further.Account.Env)
	}
	maps.Copy(env, a.Account.Env)
	return env
}

// Access reads an account, with its mapping and today's credential.
func (s *Service) Access(ctx context.Context, db postgres.DB, account, location string) (access Access, err error) {
	access.Location = location
	if access.Account, err = s.Accounts.Get(ctx, db, account); err != nil {
		return access, err
	}
	if access.Mapping, err = s.Mappings.Get(ctx, db, access.Account.Cloud); err != nil {
		return access, err
	}
	if access.Account.Credential == "" {
		return access, nil
	}
	if access.Credential, err = s.Credentials.Get(ctx, db, access.Account.Credential); err != nil {
		return access, err
	}
	return access, access.Mapping.fits(access.Credential)
}

// Uses lists the definitions that a stack in this account depends on.
func (s *Service) Uses(access Access) []defs.Ref {
	refs := []defs.Ref{s.Accounts.Ref(access.Account.Name), s.Mappings.Ref(access.Mapping.Name)}
	for _, further := range access.Further {
		refs = append(refs, s.Uses(further)...)
	}
	return refs
}
