package pullrequests

import (
	"context"
	"net/url"
	"slices"

	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/forge"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/git"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/templates"
)

// Settings are a webhook's plans.
type Settings struct {
	Forge        forge.Kind `json:"forge" enum:"github,gitlab,gitea"`
	APIURL       string     `json:"api_url,omitempty" doc:"The forge's address. For GitHub Enterprise Server it ends in /api/v3. Left out, it is github.com or gitlab.com."`
	Credential   string     `json:"credential" doc:"Has the field token, and may have ca_certificate."`
	ApplyOnMerge bool       `json:"apply_on_merge,omitempty" doc:"Updates the stacks once a request is merged."`
}

func (s *Settings) account() forge.Account { return forge.Account{Kind: s.Forge, APIURL: s.APIURL} }

// Check reports what is wrong with the plans of a webhook that has these items.
func (s *Service) Check(ctx context.Context, c *defs.Checker, settings *Settings, items []string) {
	const at = "plans."
	c.OneOf(at+"forge", string(settings.Forge), string(forge.GitHub), string(forge.GitLab), string(forge.Gitea))
	u, err := url.Parse(settings.APIURL)
	if settings.APIURL == "" && settings.Forge == forge.Gitea {
		c.Add(at+"api_url", "this is required for Gitea")
	} else if settings.APIURL != "" && (err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" ||
		u.User != nil || u.RawQuery != "" || u.Fragment != "") {
		c.Add(at+"api_url", "this must be an address such as https://git.example.com, with no user and no query")
	}
	credential, ok := s.Creds.Credentials.Use(ctx, c, at+"credential", settings.Credential)
	if ok && credential.RevealOrStandIn("token") == "" {
		c.Add(at+"credential", "the credential %s has no field token", credential.Name)
	}
	all, err := s.sourcesOf(ctx, c.DB, items)
	if err != nil {
		c.Fail("items", err)
	} else if len(all) == 0 {
		c.Add("plans", "none of the webhook's items has its source in git, so there are no pull requests to plan")
	}
}

// client reaches a request's repository.
func (s *Service) client(ctx context.Context, settings *Settings, repository string) (*forge.Client, error) {
	credential, err := s.Creds.Read(ctx, s.Pool, settings.Credential)
	if err != nil {
		return nil, err
	}
	account := settings.account()
	account.Token, account.CACertificate = credential.Reveal("token"), credential.Reveal("ca_certificate")
	if account.Token == "" {
		return nil, fault.New(fault.Invalid, "the credential %s has no field token", credential.Name)
	}
	return forge.New(account, repository)
}

// source is an item with its config provider.
type source struct {
	item     *catalog.Item
	provider *templates.ConfigProvider
}

// sourcesOf gives those of some items that are in git.
func (s *Service) sourcesOf(ctx context.Context, db postgres.DB, items []string) (all []source, err error) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(items))) {
		item, err := s.Catalog.Items.Get(ctx, db, name)
		if err != nil {
			return nil, err
		}
		provider, err := s.Templates.Providers.Get(ctx, db, item.ConfigProvider)
		if err != nil {
			return nil, err
		} else if git.IsURL(provider.Source) {
			all = append(all, source{item, provider})
		}
	}
	return all, nil
}

// follows reports whether the item takes its templates from a branch of the repository with that git.Key.
func (s source) follows(origin, branch, defaultBranch string) bool {
	ref := s.provider.Ref
	if ref == "" || ref == "HEAD" {
		ref = defaultBranch
	}
	return git.Key(s.provider.Source) == origin && branch != "" && (ref == branch || ref == "refs/heads/"+branch)
}
