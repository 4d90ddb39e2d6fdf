package creds

import (
	"context"
	"fmt"
	"slices"

	"cmpd/internal/defs"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/outbound"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// Result is how a part of a trial went.
type Result string

// The results.
const (
	Passed   Result = "passed"
	Failed   Result = "failed"
	NotTried Result = "not_tried"
)

// Trial is what came of testing a credential. It holds no secret.
type Trial struct {
	OK       bool      `json:"ok" doc:"Whether nothing failed."`
	Findings []Finding `json:"findings" nullable:"false"`
}

// Finding is one part of a trial.
type Finding struct {
	Subject string `json:"subject" doc:"Such as: field secret_key, or account dev."`
	Result  Result `json:"result" enum:"passed,failed,not_tried"`
	Detail  string `json:"detail"`
}

func (t *Trial) add(subject string, result Result, format string, args ...any) {
	t.OK = t.OK && result != Failed
	t.Findings = append(t.Findings, Finding{subject, result, fmt.Sprintf(format, args...)})
}

// Test reads a credential's external fields.
// For an AWS key it asks whose it is, as each account that uses it would, or as the one that is named.
// With one for SSH, it signs in to each host.
func (s *Service) Test(ctx context.Context, db postgres.DB, caller auth.Caller, name, account string) (Trial, error) {
	trial := Trial{OK: true}
	if err := caller.Require(auth.Administer); err != nil {
		return trial, err
	}
	credential, err := s.Credentials.Get(ctx, db, name)
	if err != nil {
		return trial, err
	}
	accounts, err := s.accountsOf(ctx, db, credential, account)
	if err != nil {
		return trial, err
	}
	if err := audit.Record(ctx, db, caller, "test", s.Credentials.Ref(name).String()); err != nil {
		return trial, err
	}
	read, err := s.read(ctx, db, credential)
	if fault.CodeOf(err) == fault.Unavailable {
		trial.add("fields", Failed, "%s", err)
		trial.add("sign-in", NotTried, "a field could not be read")
		return trial, nil
	} else if err != nil {
		return trial, err
	}
	trial.addFields(read)
	switch {
	case read.Type == SSHType:
		if err := s.addHosts(ctx, db, &trial, read); err != nil {
			return trial, err
		}
	case read.Type == TFEType:
		if err := s.addServices(ctx, db, &trial, read, accounts); err != nil {
			return trial, err
		}
	case read.Type != awsType:
		trial.add("sign-in", NotTried,
			"cmpd tries only AWS keys, SSH hosts and tfe tokens; "+
				"whether this one of type %s works shows when it is used", read.Type)
	case len(accounts) == 0:
		trial.add("sign-in", NotTried, "no account uses the credential, "+
			"and it takes an account to say in which region and at which endpoint to ask")
	default:
		for _, account := range accounts {
			trial.addAccount(ctx, account, read, s.Relay(account))
		}
	}
	var redactor seal.Redactor
	read.AddSecrets(&redactor)
	for i := range trial.Findings {
		trial.Findings[i].Detail = redactor.Text(trial.Findings[i].Detail)
	}
	return trial, nil
}

// accountsOf gives the named account, which may be about to get the credential, or else those that have it.
func (s *Service) accountsOf(ctx context.Context, db postgres.DB, tried *Credential, named string) ([]*Account, error) {
	credential := tried.Name
	if named == "" {
		all, err := s.Accounts.List(ctx, db)
		return slices.DeleteFunc(all, func(account *Account) bool { return account.Credential != credential }), err
	}
	account, err := s.Accounts.Get(ctx, db, named)
	if err != nil {
		return nil, err
	}
	if account.Credential == credential || tried.Type == TFEType {
		return []*Account{account}, nil
	}
	mapping, err := s.Mappings.Get(ctx, db, account.Cloud)
	if err != nil {
		return nil, err
	}
	if !mapping.reads("access_key", "secret_key") {
		return nil, fault.New(fault.Invalid, "the account %s does not use the credential %s, and takes no AWS key",
			named, credential)
	}
	return []*Account{account}, nil
}

func (t *Trial) addFields(credential *Credential) {
	for _, name := range defs.Keys(credential.Fields) {
		if at := credential.Fields[name].external; at != nil {
			t.add("field "+name, Passed, "read %s", at)
		}
	}
	if len(t.Findings) == 0 {
		t.add("fields", NotTried, "none is in a secret store")
	}
}

func (t *Trial) addAccount(ctx context.Context, account *Account, key *Credential, relay outbound.Relay) {
	subject := "account " + account.Name
	if detail, err := trySignIn(ctx, account, key, relay); err != nil {
		t.add(subject, Failed, "%s", err)
	} else {
		t.add(subject, Passed, "%s, in the AWS account %s", detail, account.AccountID)
	}
}

// trySignIn signs in as a run in the account would, and says as whom.
func trySignIn(ctx context.Context, account *Account, key *Credential, relay outbound.Relay) (string, error) {
	service := newTokenService(account.Locations[0], account.Env, relay)
	who, err := service.identify(ctx, key)
	if err != nil {
		return "", err
	}
	detail := "the key is that of " + who.arn
	if account.Role == nil {
		return detail, account.checkOwns(key, who)
	}
	session, err := assumeRole(ctx, service, account, key, trialName)
	if err != nil {
		return "", err
	}
	return detail + ", and becomes " + session.arn, account.checkOwns(key, session.identity)
}
