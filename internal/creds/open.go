package creds

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"cmpd/internal/defs"
	"cmpd/internal/issuer"
	"cmpd/internal/platform/awsapi"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/outbound"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// Run is one run of an order, as far as its credentials need to know it.
type Run struct {
	// Workload is what its tokens say, but for the account.
	Workload issuer.Workload
	Redactor *seal.Redactor
	// Remember stores what the redactor knows, for a worker that takes the run over.
	Remember func(ctx context.Context) error
	Log      func(line string)
	// IsInService is set if HCP Terraform or Terraform Enterprise carries it out, and so it can be given no files.
	IsInService bool
	// IsResumed is set for one that goes on already, and so has had its keys checked.
	IsResumed bool
}

// Open makes an access ready for one run of an order on the template, which Catalog.Template gives. It reads external
// fields, assumes roles, signs tokens, and makes sure that each AWS key that the template can use is its account's.
// The redactor learns the secrets. It is safe to repeat, and leaves the given access as it was.
func (s *Service) Open(ctx context.Context, db postgres.DB, access Access, template Template, run Run) (Access, error) {
	o := opening{
		Service: s, Run: run, db: db, template: template, env: access.env(), keys: map[string]*Credential{},
		relay: s.Relay(access.Account),
		files: &secretFiles{run: run, issuer: s.issuer, fixed: map[string]string{}, unsaved: run.IsResumed},
	}
	if err := access.CheckOnePlace(); err != nil {
		return Access{}, err
	}
	if err := access.checkAliases(template); err != nil {
		return Access{}, err
	}
	opened, err := o.open(ctx, access)
	if err != nil {
		return Access{}, err
	}
	opened.Further = maps.Clone(access.Further)
	for _, configuration := range defs.Keys(access.Further) {
		if opened.Further[configuration], err = o.open(ctx, access.Further[configuration]); err != nil {
			return Access{}, err
		}
	}
	if err := o.offerRenewal(access); err != nil {
		return Access{}, err
	}
	if profiles := opened.awsProfiles(); profiles != "" {
		o.files.fixed[awsapi.ProfilesFile] = profiles
	}
	if len(o.files.expiring) > 0 {
		opened.SecretFiles = o.files.newest
	}
	return opened, nil
}

// offerRenewal serves the account whose keys are in the engine's environment, if those are temporary.
func (o opening) offerRenewal(access Access) error {
	for _, whole := range slices.Backward(access.Whole()) {
		key := o.keys[whole.Account.Name]
		if whole.Mapping.Env["AWS_ACCESS_KEY_ID"] == "" || whole.Account.hasNoSignIn() {
			continue
		}
		if key == nil || key.ends.IsZero() || o.IsInService {
			return nil
		} else if o.env[awsapi.ProfilesVariable] != "" {
			o.Log("Warning: the AWS keys are not renewed in this run, since an account sets " +
				awsapi.ProfilesVariable + ".")
			return nil
		}
		file := &expiring{name: awsapi.KeysFile, what: "the AWS keys"}
		file.next = func(ctx context.Context) (string, time.Time, error) {
			key, err := o.key(ctx, whole)
			if err != nil {
				return "", time.Time{}, err
			}
			return key.asKeysFile()
		}
		text, ends, err := key.asKeysFile()
		file.set(text, ends)
		key.isRenewed, o.files.expiring = true, append(o.files.expiring, file)
		return err
	}
	return nil
}

// opening is one call of Open.
type opening struct {
	*Service
	Run
	db       postgres.DB
	template Template
	// env is the engine's, so each account is checked where that sends it.
	env map[string]string
	// relay is that of the order's own account, where the engine runs.
	relay outbound.Relay
	// keys holds what each account works with, by its name, since several aliases may be in one.
	keys  map[string]*Credential
	files *secretFiles
}

func (o opening) open(ctx context.Context, access Access) (Access, error) {
	name := access.Account.Name
	access.workload = o.Workload
	access.workload.Account = name
	if _, isOpen := o.keys[name]; !isOpen {
		key, err := o.key(ctx, access)
		if err == nil {
			err = o.issueTokens(ctx, access)
		}
		if err != nil {
			return Access{}, fmt.Errorf("the account %s: %w", name, err)
		}
		o.keys[name] = key
	}
	access.Credential = o.keys[name]
	return access, nil
}

// canUseAWS reports whether the run is about to start on a template that may sign in to an AWS account.
func (o opening) canUseAWS(access Access) bool {
	return !o.IsResumed && (access.Mapping.Serves(o.template) || o.template.IsOpaque())
}

func (o opening) key(ctx context.Context, access Access) (key *Credential, err error) {
	account := access.Account
	if account.WorkerIdentity {
		if key, err = workerKey(ctx, access.Location); err != nil {
			return nil, fault.New(fault.Unavailable,
				"it asks for the worker's own AWS identity, and this worker has none: %s", err)
		}
	} else if key, err = o.read(ctx, o.db, access.Credential); err != nil || key == nil {
		return nil, err
	}
	key.AddSecrets(o.Redactor)
	service := newTokenService(access.Location, o.env, o.relay)
	switch {
	case account.Role != nil:
		session, err := assumeRole(ctx, service, account, key, sessionName(o.Workload))
		if err != nil {
			return nil, err
		}
		o.Redactor.Add(session.key.Handles())
		o.Log(fmt.Sprintf("Working in the account %s as %s. Its keys last until %s.",
			account.Name, session.arn, session.key.ends.UTC().Format(time.RFC3339)))
		return session.key, account.checkOwns(key, session.identity)
	case key.Type == awsType && o.canUseAWS(access):
		return key, o.verify(ctx, service, account, key)
	}
	return key, nil
}

func assumeRole(
	ctx context.Context, service tokenService, account *Account, key *Credential, name string,
) (roleSession, error) {
	if key.Type != awsType {
		return roleSession{}, fault.New(fault.Invalid, "its role needs a credential of type aws, and %s is of type %s",
			key.Name, key.Type)
	}
	session, err := service.assume(ctx, key, account.Role, name)
	if err != nil {
		return roleSession{}, fault.New(fault.Unavailable, "assuming the role %s with the credential %s: %s",
			account.Role.ARN, key.Name, err)
	}
	return session, nil
}

// verify asks once for each key, since a key never moves to another account.
func (s *Service) verify(ctx context.Context, service tokenService, account *Account, key *Credential) error {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", []string{
		key.Reveal("access_key"), key.Reveal("secret_key"),
		key.Reveal(tokenField), service.endpoint(), account.AccountID, account.AgentPool,
	}))
	if _, known := s.verified.Load(digest); known {
		return nil
	}
	who, err := service.identify(ctx, key)
	if err != nil {
		return fault.New(fault.Unavailable, "asking whose key the credential %s holds: %s", key.Name, err)
	}
	if err := account.checkOwns(key, who); err != nil {
		return err
	}
	s.verified.Store(digest, true)
	return nil
}

// checkOwns is an error for another account's key.
// With that, an engine finds none of a stack's resources, and drops them from the state.
func (a *Account) checkOwns(key *Credential, who identity) error {
	if who.accountID == a.AccountID {
		return nil
	}
	return fault.New(fault.Invalid, "its account_id is %s, but the credential %s signs in to the AWS account %s, as %s",
		a.AccountID, key.Name, who.accountID, who.arn)
}
