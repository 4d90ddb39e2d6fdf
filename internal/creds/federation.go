package creds

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/awsapi"
)

// federation is how a cloud's provider is told to sign in with an account's token. It holds no secret. But for env, it
// is the same in every run, so that a saved plan stays good.
type federation struct {
	audience string
	// fields stand in for those of a credential, in the mapping's variables and arguments.
	fields map[string]any
	// env serves the provider as a whole, and arguments a block of it that has its own account.
	env, arguments map[string]any
	// files go beside the token.
	files map[string]string
}

// tag tells an account's files and profile from those of the run's other accounts, whatever its name holds.
func (a *Account) tag() string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(a.Name))) }

func (a *Account) cloudTokenFile() string    { return "cloud-" + a.tag() + ".jwt" }
func (a *Account) audienceTokenFile() string { return "audience-" + a.tag() + ".jwt" }
func (a *Account) awsProfile() string        { return "cmpd-" + a.tag() }

func secretPath(file string) string { return driver.SecretsFolder + "/" + file }

// federation is the zero value for an account that signs in to its cloud in another way.
func (a Access) federation() (f federation) {
	w := a.Account.WorkloadIdentity
	if !w.signsIn() {
		return f
	}
	token := secretPath(a.Account.cloudTokenFile())
	switch w.clouds()[0] {
	case awsProvider:
		f = a.awsFederation(token)
	case azureProvider:
		f = azureFederation(w, token)
	case googleProvider:
		f = googleFederation(w, token, "google-"+a.Account.tag()+".json")
	}
	f.audience = cmp.Or(w.CloudAudience, f.audience)
	return f
}

// awsFederation gives a block a profile, since an override can't take away the keys in the environment, and a profile
// beats those.
func (a Access) awsFederation(token string) federation {
	return federation{
		audience: "sts.amazonaws.com",
		fields:   map[string]any{"access_key": "", "secret_key": "", tokenField: ""},
		env: map[string]any{
			awsapi.TokenFileVariable: token, awsapi.SessionVariable: sessionName(a.workload),
			awsapi.RoleVariable: a.Account.WorkloadIdentity.roleFor(a.workload.Access),
		},
		arguments: map[string]any{"profile": a.Account.awsProfile()},
	}
}

// azureFederation turns off the CLI, so that the provider can't fall back on whoever is signed in there.
func azureFederation(w *WorkloadIdentity, token string) federation {
	return federation{
		audience:  "api://AzureADTokenExchange",
		fields:    map[string]any{"client_id": w.ClientID, "tenant_id": w.TenantID, "client_secret": ""},
		env:       map[string]any{"ARM_USE_OIDC": "true", "ARM_OIDC_TOKEN_FILE_PATH": token, "ARM_USE_CLI": "false"},
		arguments: map[string]any{"use_oidc": true, "oidc_token_file_path": token},
	}
}

// externalAccount is the file that Google's libraries take in place of a key.
type externalAccount struct {
	Type             string `json:"type"`
	Audience         string `json:"audience"`
	SubjectTokenType string `json:"subject_token_type"`
	TokenURL         string `json:"token_url"`
	ImpersonationURL string `json:"service_account_impersonation_url,omitempty"`
	Source           struct {
		File string `json:"file"`
	} `json:"credential_source"`
}

// googleFederation makes the credentials null, since the provider refuses an empty text.
func googleFederation(w *WorkloadIdentity, token, file string) federation {
	account := externalAccount{
		Type: "external_account", Audience: "//iam.googleapis.com/" + w.Provider,
		SubjectTokenType: "urn:ietf:params:oauth:token-type:jwt", TokenURL: "https://sts.googleapis.com/v1/token",
	}
	if account.Source.File = token; w.ServiceAccount != "" {
		account.ImpersonationURL = "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/" +
			w.ServiceAccount + ":generateAccessToken"
	}
	path := secretPath(file)
	return federation{
		audience: "https:" + account.Audience,
		fields:   map[string]any{"credentials": nil},
		env: map[string]any{
			"GOOGLE_CREDENTIALS": path, "GOOGLE_APPLICATION_CREDENTIALS": path,
			"CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE": path,
		},
		arguments: map[string]any{"credentials": path},
		files:     map[string]string{file: jsonval.Text(account)},
	}
}

// tokens gives the audience of each of the account's tokens, by its file.
func (a Access) tokens() map[string]string {
	audiences := map[string]string{}
	if w := a.Account.WorkloadIdentity; w != nil && w.Audience != "" {
		audiences[a.Account.audienceTokenFile()] = w.Audience
	}
	if audience := a.federation().audience; audience != "" {
		audiences[a.Account.cloudTokenFile()] = audience
	}
	return audiences
}

// addIdentity tells the engine where its tokens are.
func (s Supply) addIdentity(a Access) {
	for _, access := range a.Whole() {
		if access.Account.WorkloadIdentity.signsIn() {
			s.Env[driver.TokenVariable] = secretPath(access.Account.cloudTokenFile())
		}
	}
	// A token that was asked for by its audience beats one for a cloud, whichever account has it.
	for _, access := range a.Whole() {
		if w := access.Account.WorkloadIdentity; w != nil && w.Audience != "" {
			s.Env[driver.TokenVariable] = secretPath(access.Account.audienceTokenFile())
		}
	}
	if a.awsProfiles() != "" {
		s.Env[awsapi.ProfilesVariable] = secretPath(awsapi.ProfilesFile)
		// The provider trades a token before it has read AWS_ENDPOINT_URL, and would send it to AWS's own STS.
		if endpoint := awsapi.NewRoute(a.Location, a.env()).Endpoint("STS"); endpoint != nil {
			s.Env["AWS_ENDPOINT_URL_STS"] = *endpoint
		}
	}
}

// awsProfiles gives the text of awsapi.ProfilesFile; empty if the run needs none. The account in the environment is
// also the profile that AWS's libraries take unasked.
func (a Access) awsProfiles() string {
	profiles := map[string]string{}
	add := func(name string, access Access) {
		if w := access.Account.WorkloadIdentity; w != nil && w.Role != "" {
			profiles[name] = awsapi.TokenProfile(w.roleFor(access.workload.Access), sessionName(access.workload),
				secretPath(access.Account.cloudTokenFile()))
		} else if access.isRenewed() {
			profiles[name] = awsapi.KeysProfile(secretPath(awsapi.KeysFile))
		}
	}
	for _, access := range a.Further {
		if access.Account.WorkloadIdentity.signsIn() {
			add(access.Account.awsProfile(), access)
		}
	}
	for _, access := range a.Whole() {
		add(cmp.Or(a.env()["AWS_PROFILE"], "default"), access)
	}
	return awsapi.Profiles(profiles)
}
