package creds

import (
	"regexp"
	"time"

	"cmpd/internal/defs"
)

// Role is an AWS role that is assumed for each run.
type Role struct {
	ARN        string        `json:"arn"`
	ExternalID string        `json:"external_id,omitempty"`
	Duration   defs.Duration `json:"duration,omitempty" doc:"How long a run's keys last, from 15m to 12h. The default is 1h."`
}

// The bounds of a role's session, which are AWS's.
const (
	shortestSession = 15 * time.Minute
	usualSession    = time.Hour
	longestSession  = 12 * time.Hour
)

var (
	roleARN    = regexp.MustCompile(`^arn:aws[a-z-]*:iam::(\d{12}):role/[!-~]+$`)
	externalID = regexp.MustCompile(`^[\w+=,.@:/-]{2,}$`)
)

func checkRoleARN(c *defs.Checker, location, arn, accountID string) {
	switch match := roleARN.FindStringSubmatch(arn); {
	case match == nil:
		c.Add(location, "this must be a role's ARN, such as arn:aws:iam::123456789012:role/cmpd")
	case match[1] != accountID && accountID != "":
		c.Add(location, "this role is in the AWS account %s, and the account_id is %s", match[1], accountID)
	}
}

func (r *Role) check(c *defs.Checker, accountID string) {
	checkRoleARN(c, "role.arn", r.ARN, accountID)
	if r.ExternalID != "" && (!externalID.MatchString(r.ExternalID) || len(r.ExternalID) > 1224) {
		c.Add("role.external_id", "an external id has 2 to 1,224 letters, digits and _+=,.@:/-")
	}
	if d := r.Duration.Value(); r.Duration != "" && (d < shortestSession || d > longestSession) {
		c.Add("role.duration", "a role's session lasts from 15m to 12h")
	}
}

// checkAWS reports a role or a worker's identity that the account's cloud and credential have no use for.
// Both may be nil.
func (a *Account) checkAWS(c *defs.Checker, mapping *Mapping, credential *Credential) {
	if a.Role != nil {
		a.Role.check(c, a.AccountID)
	}
	at := "role"
	if a.WorkerIdentity {
		at = "worker_identity"
	} else if a.Role == nil {
		return
	}
	switch {
	case a.WorkerIdentity && a.Credential != "":
		c.Add(at, "this takes the place of a credential: leave out one of the two")
	case a.WorkloadIdentity != nil && a.hasNoSignIn():
		c.Add(at, "this needs a credential to assume it with; a role that trusts tokens is workload_identity.role")
	case credential != nil && credential.Type != awsType:
		c.Add(at, "this needs a credential of type aws, and %s is of type %s", credential.Name, credential.Type)
	case mapping != nil && !mapping.reads("access_key", "secret_key", tokenField):
		c.Add(at, "this gives temporary AWS keys, and the cloud %s does not read all of credential.access_key, "+
			"secret_key and token", mapping.Name)
	}
}
