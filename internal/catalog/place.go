package catalog

import (
	"context"
	"slices"
	"strings"

	"cmpd/internal/creds"
	"cmpd/internal/driver"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Placement is an account and one of its locations.
type Placement struct {
	Account  string `json:"account,omitempty" doc:"May be left out where there is one choice."`
	Location string `json:"location,omitempty" doc:"May be left out where there is one choice."`
}

// candidate is an account in which an item can be ordered, with its cloud's mapping.
type candidate struct {
	*creds.Account
	mapping *creds.Mapping
}

// candidates lists where an item can be ordered. Unless it names accounts, those are the ones of
// the template's cloud, or all if no account's mapping serves it. Grants are applied later,
// so that a cloud whose accounts are hidden is still known to be needed.
func (s *Service) candidates(
	ctx context.Context, db postgres.DB, item *Item, template *driver.Template,
) ([]candidate, error) {
	accounts, err := s.creds.Accounts.List(ctx, db)
	if err != nil {
		return nil, err
	}
	var all, fitting []candidate
	mappings := map[string]*creds.Mapping{}
	for _, account := range accounts {
		if len(item.Accounts) > 0 && !slices.Contains(item.Accounts, account.Name) {
			continue
		}
		if mappings[account.Cloud] == nil {
			if mappings[account.Cloud], err = s.creds.Mappings.Get(ctx, db, account.Cloud); err != nil {
				return nil, err
			}
		}
		c := candidate{account, mappings[account.Cloud]}
		all = append(all, c)
		if c.mapping.Serves(template) {
			fitting = append(fitting, c)
		}
	}
	if len(item.Accounts) == 0 && len(fitting) > 0 {
		return fitting, nil
	}
	return all, nil
}

// placeMain checks the order's own account and location.
func (s *Service) placeMain(
	ctx context.Context, db postgres.DB, caller auth.Caller, problems *fault.Problems,
	item *Item, template *driver.Template, candidates []candidate, want Placement,
) (*creds.Access, error) {
	needsCloud := slices.ContainsFunc(candidates, func(c candidate) bool {
		return c.mapping.Serves(template) && !c.mapping.Covers(builtInProvider)
	})
	access, err := s.place(ctx, db, caller, problems, "", item, candidates, want)
	if access != nil && needsCloud && !access.Mapping.Serves(template) {
		problems.Add("account", "the account %s is of the cloud %s, which the template doesn't use; %s",
			access.Account.Name, access.Account.Cloud, chooseFrom(granted(caller, candidates)))
		return nil, nil
	}
	return access, err
}

const noneGranted = "no account for this is granted to your groups"

func chooseFrom(accounts []string) string {
	if len(accounts) == 0 {
		return noneGranted
	}
	return "choose from " + strings.Join(accounts, ", ")
}

// place checks a placement, and fills what is left out where there is one choice. It gives nil if no account is found.
func (s *Service) place(
	ctx context.Context, db postgres.DB, caller auth.Caller, problems *fault.Problems,
	at string, item *Item, candidates []candidate, want Placement,
) (*creds.Access, error) {
	choices := granted(caller, candidates)
	switch {
	case want.Account == "" && len(choices) == 1:
		want.Account = choices[0]
	case want.Account == "" && len(choices) == 0 && len(candidates) > 0:
		problems.Add(at+"account", noneGranted)
		return nil, nil
	case want.Account == "" && len(choices) == 0:
		problems.Add(at+"account",
			"there is no account for this yet: an admin has to add a ServiceAccount (cloud: local needs no credential)")
		return nil, nil
	case want.Account == "":
		problems.Add(at+"account", "choose an account: %s", strings.Join(choices, ", "))
		return nil, nil
	}
	// An account that is not granted gets the reply of one that does not exist.
	switch isGranted, err := s.isAccountGranted(ctx, db, caller, want.Account); {
	case err != nil:
		return nil, err
	case len(item.Accounts) > 0 && (!isGranted || !slices.Contains(item.Accounts, want.Account)):
		problems.Add(at+"account", "%s can't be ordered in %q; %s", item.Name, want.Account, chooseFrom(choices))
		return nil, nil
	case !isGranted:
		problems.Add(at+"account", "there is no ServiceAccount %q%s",
			want.Account, fault.Suggest(want.Account, choices))
		return nil, nil
	}
	access, err := s.creds.Access(ctx, db, want.Account, want.Location)
	if err != nil && fault.CodeOf(err) != fault.Internal {
		if !caller.Can(auth.ReadDefinitions) {
			err = fault.New(fault.Invalid, "the credential of %s does not fit its cloud: tell an admin", want.Account)
		}
		problems.Add(at+"account", "%s", err)
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	switch locations := access.Account.Locations; {
	case want.Location == "" && len(locations) == 1:
		access.Location = locations[0]
	case want.Location == "":
		problems.Add(at+"location", "choose a location: %s", strings.Join(locations, ", "))
	case !slices.Contains(locations, want.Location):
		problems.Add(at+"location", "the account %s has no location %q; choose from %s",
			want.Account, want.Location, strings.Join(locations, ", "))
	}
	return &access, nil
}
