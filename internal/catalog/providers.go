package catalog

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// builtInProvider is in nearly every template, so its use says nothing of a cloud.
const builtInProvider = "terraform"

// placeFurther gives the template's other providers, and the aliases that the order names, their own accounts.
func (s *Service) placeFurther(
	ctx context.Context, db postgres.DB, caller auth.Caller, problems *fault.Problems,
	item *Item, template *driver.Template, candidates []candidate, main *creds.Access, asked map[string]Placement,
) error {
	serving := map[string][]candidate{}
	for _, c := range candidates {
		for _, provider := range c.mapping.Provider {
			serving[path.Base(provider)] = append(serving[path.Base(provider)], c)
		}
	}
	main.Further = map[string]creds.Access{}
	known := slices.Concat(template.Configurations(), defs.Keys(template.Providers))
	for _, configuration := range slices.Concat(defs.Keys(asked), defs.Keys(template.Providers)) {
		at := "providers." + configuration
		provider, _, aliased := strings.Cut(configuration, ".")
		want, isAsked := asked[configuration]
		switch {
		case !isAsked &&
			(len(serving[provider]) == 0 || provider == builtInProvider || !main.Mapping.Serves(template) ||
				isCovered(*main, provider)):
			continue
		case main.Further[configuration].Account != nil:
			continue
		case !slices.Contains(known, configuration):
			problems.Add(at, "the template has no such provider or alias%s",
				fault.Suggest(configuration, slices.Compact(slices.Sorted(slices.Values(known)))))
			continue
		case !aliased && main.Mapping.Covers(provider):
			problems.Add(at, "this provider works in the order's own account and location")
			continue
		case want.Account == "" && aliased && main.Mapping.Covers(provider):
			want.Account = main.Account.Name
		}
		access, err := s.place(ctx, db, caller, problems, at+".", item, serving[provider], want)
		if err != nil {
			return err
		}
		if access != nil && checkFurther(problems, at+".account", *main, *access, configuration) {
			main.Further[configuration] = *access
		}
	}
	return nil
}

func isCovered(main creds.Access, provider string) bool {
	return slices.ContainsFunc(main.Whole(), func(access creds.Access) bool { return access.Mapping.Covers(provider) })
}

func checkFurther(problems *fault.Problems, at string, main, further creds.Access, configuration string) bool {
	if !further.Mapping.Covers(configuration) {
		problems.Add(at, "the account %s is of the cloud %s, which is not for this provider",
			further.Account.Name, further.Account.Cloud)
		return false
	}
	for _, other := range append(slices.Collect(maps.Values(main.Further)), main) {
		for _, name := range defs.Keys(further.Account.Env) {
			if value, set := other.Account.Env[name]; set && value != further.Account.Env[name] {
				problems.Add(at, "the accounts %s and %s differ in %s, and one engine has one environment",
					other.Account.Name, further.Account.Name, name)
				return false
			}
		}
	}
	return true
}
