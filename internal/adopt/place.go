package adopt

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// placeOf gives the one account and location of some CIs. Those that are global fit any location.
func (s *Service) placeOf(
	ctx context.Context, db postgres.DB, chosen []cmdb.Adoptable, asked catalog.Placement,
) (access creds.Access, err error) {
	var located cmdb.Adoptable
	for _, ci := range chosen {
		switch first := chosen[0]; {
		case ci.AccountID != first.AccountID:
			return access, fault.At("cis", "a stack is in one account, but %s is in %s and %s in %s: adopt them apart",
				first.Name, first.AccountID, ci.Name, ci.AccountID)
		case ci.Location == cmdb.Global:
		case located.CI == nil:
			located = ci
		case ci.Location != located.Location:
			return access, fault.At("cis", "a stack is in one location, but %s is in %s and %s in %s: adopt them apart",
				located.Name, located.Location, ci.Name, ci.Location)
		}
	}
	if located.CI != nil && asked.Location != "" && asked.Location != located.Location {
		return access, fault.At("location", "%s is in %s", located.Name, located.Location)
	}
	location := cmp.Or(located.Location, asked.Location)
	account, err := s.accountWith(ctx, db, chosen[0].AccountID, location, asked.Account)
	if err != nil {
		return access, err
	}
	return s.Creds.Access(ctx, db, account.Name, cmp.Or(location, account.Locations[0]))
}

// accountWith gives the service account that reaches a place in a cloud. The location and the name may be empty.
func (s *Service) accountWith(ctx context.Context, db postgres.DB, id, location, name string) (*creds.Account, error) {
	accounts, err := s.Creds.Accounts.List(ctx, db)
	if err != nil {
		return nil, err
	}
	fitting := map[string]*creds.Account{}
	for _, account := range accounts {
		if account.AccountID == id && (location == "" || slices.Contains(account.Locations, location)) {
			fitting[account.Name] = account
		}
	}
	names := defs.Keys(fitting)
	switch {
	case len(names) == 0:
		return nil, fault.At("account", "no service account has the id %s and the location %s",
			id, cmp.Or(location, cmdb.Global))
	case name == "" && len(names) == 1:
		return fitting[names[0]], nil
	case fitting[name] == nil:
		return nil, fault.At("account", "choose an account that reaches these CIs: %s", strings.Join(names, ", "))
	}
	return fitting[name], nil
}

// adoptionIn has the template take its location through a variable, and whatever else the account's cloud does not put
// into the engine's environment.
func adoptionIn(access creds.Access, resources []driver.Stray) driver.Adoption {
	mapping := access.Mapping
	adoption := driver.Adoption{Resources: resources, Location: access.Location, Providers: mapping.Provider}
	inEnvironment := slices.Collect(maps.Values(mapping.Env))
	for _, name := range defs.Keys(mapping.Arguments) {
		source := mapping.Arguments[name]
		argument := driver.ProviderArgument{
			Name: name, IsLocation: slices.Contains(mapping.LocationArguments(), name),
			IsSecret: strings.Contains(source, "credential."),
		}
		if argument.IsLocation || !slices.Contains(inEnvironment, source) {
			adoption.Arguments = append(adoption.Arguments, argument)
		}
	}
	return adoption
}
