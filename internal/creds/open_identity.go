package creds

import (
	"context"
	"maps"
	"slices"
	"strings"

	"cmpd/internal/defs"
	"cmpd/internal/issuer"
	"cmpd/internal/platform/fault"
)

// sessionName is what CloudTrail shows of a run.
func sessionName(workload issuer.Workload) string {
	if workload.Order == "" {
		return trialName
	}
	return "cmpd-order-" + workload.Order
}

// issueTokens gives the run those of an account, if it has any. For AWS it also tries the role, since the provider's
// own error would not say which subject was refused.
func (o opening) issueTokens(ctx context.Context, access Access) error {
	account, w := access.Account, access.Account.WorkloadIdentity
	if w == nil {
		return nil
	}
	tokens := map[string]string{}
	for file, audience := range access.tokens() {
		var err error
		if tokens[file], err = o.files.addToken(ctx, file, w.request(access.workload, audience)); err != nil {
			return err
		}
	}
	maps.Copy(o.files.fixed, access.federation().files)
	line := "Working in the account " + account.Name + " with tokens for " + access.workload.Subject(w.Subject)
	if w.Role != "" && o.canUseAWS(access) {
		service := newTokenService(access.Location, o.env, o.relay)
		session, err := assumeWithToken(ctx, service, account, access.workload, tokens[account.cloudTokenFile()])
		if err != nil {
			return err
		}
		line += ", as " + session.arn
	}
	o.Log(line + ".")
	return nil
}

// assumeWithToken signs in as a run's AWS provider will.
func assumeWithToken(
	ctx context.Context, service tokenService, account *Account, workload issuer.Workload, token string,
) (roleSession, error) {
	w := account.WorkloadIdentity
	role := w.roleFor(workload.Access)
	session, err := service.assumeWithToken(ctx, token, role, sessionName(workload))
	if err != nil {
		return session, fault.New(fault.Unavailable, "assuming the role %s with a token for %s: %s",
			role, workload.Subject(w.Subject), err)
	}
	if session.accountID != account.AccountID {
		return session, fault.New(fault.Invalid,
			"its account_id is %s, but its token signs in to the AWS account %s, as %s",
			account.AccountID, session.accountID, session.arn)
	}
	return session, nil
}

// checkAliases is an error for an alias that would sign in as the account in the environment, and not as its own.
func (a Access) checkAliases(template Template) error {
	for _, configuration := range defs.Keys(a.Further) {
		account := a.Further[configuration].Account
		isInEnv := slices.ContainsFunc(a.Whole(), func(whole Access) bool { return whole.Account.Name == account.Name })
		switch {
		case isInEnv || account.WorkloadIdentity == nil || !strings.Contains(configuration, "."):
		case account.hasNoSignIn():
			return fault.New(fault.Invalid, "%s is in the account %s, whose workload_identity has only an audience, "+
				"and an alias can't be given that token", configuration, account.Name)
		case account.WorkloadIdentity.signsIn() && template.BlockName(configuration) == "":
			return fault.New(fault.Invalid, "%s is in the account %s, which has a workload_identity, "+
				"and only a provider block of the root module can be given that", configuration, account.Name)
		}
	}
	return nil
}
