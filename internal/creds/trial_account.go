package creds

import (
	"context"

	"cmpd/internal/issuer"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// trialName is the session of a trial, and the item and the stack in its tokens.
const trialName = "cmpd-test"

// TestAccount signs in as the account's runs would, as far as the server can.
func (s *Service) TestAccount(ctx context.Context, db postgres.DB, caller auth.Caller, name string) (Trial, error) {
	trial := Trial{OK: true}
	if err := caller.Require(auth.Administer); err != nil {
		return trial, err
	}
	account, err := s.Accounts.Get(ctx, db, name)
	if err != nil {
		return trial, err
	}
	if err := audit.Record(ctx, db, caller, "test", s.Accounts.Ref(name).String()); err != nil {
		return trial, err
	}
	switch {
	case account.Credential != "":
		if trial, err = s.Test(ctx, db, caller, account.Credential, name); err != nil {
			return trial, err
		}
	case account.WorkerIdentity:
		trial.add("sign-in", NotTried, "each worker has an identity of its own, which shows when it runs an order")
	case account.WorkloadIdentity == nil:
		trial.add("sign-in", NotTried, "the account has no credential")
	}
	if account.WorkloadIdentity != nil {
		err = s.tryIdentity(ctx, &trial, account)
	}
	return trial, err
}

// tryIdentity signs a token for each access. They stay on the server, unless they go to STS.
func (s *Service) tryIdentity(ctx context.Context, trial *Trial, account *Account) error {
	signer, err := s.issuer.Signer(ctx, nil)
	if err != nil {
		return err
	}
	w, service := account.WorkloadIdentity, newTokenService(account.Locations[0], account.Env, s.Relay(account))
	for _, access := range []issuer.Access{issuer.Write, issuer.Read} {
		subject := string(access) + " access"
		workload := issuer.Workload{Account: account.Name, Item: trialName, Stack: trialName, Access: access}
		if w.Role == "" {
			trial.add(subject, NotTried, "cmpd tries tokens only at AWS; this one would be for %s",
				workload.Subject(w.Subject))
			continue
		}
		token, _, err := signer.Sign(w.request(workload, Access{Account: account}.federation().audience))
		if err != nil {
			return err
		}
		if session, err := assumeWithToken(ctx, service, account, workload, token); err != nil {
			var redactor seal.Redactor
			redactor.Add(token)
			trial.add(subject, Failed, "%s", redactor.Text(err.Error()))
		} else {
			trial.add(subject, Passed, "a token for %s becomes %s", workload.Subject(w.Subject), session.arn)
		}
	}
	return nil
}
