// Package providerlist lists the types that ResourceListings name, by asking their providers through an engine.
package providerlist

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
)

// Definition has scans list the type of resource that it is named after.
type Definition struct {
	defs.Header
	Disabled       bool           `json:"disabled,omitempty" doc:"Turns a shipped listing off. It needs no other field."`
	Provider       string         `json:"provider,omitempty" doc:"Its source address, such as hashicorp/aws."`
	Version        string         `json:"version,omitempty" doc:"A constraint on the provider's version."`
	ProviderConfig map[string]any `json:"provider_config,omitempty" doc:"The provider's arguments. It signs in by the account's environment."`
	Cloud          string         `json:"cloud,omitempty" doc:"The cloud whose accounts it is for. Left out, each whose CredentialMapping names the provider."`
	Config         map[string]any `json:"config,omitempty" doc:"The list's arguments. In their text, {location} and {account_id} stand for the scan's."`
	Within         *Within        `json:"within,omitempty" doc:"For a type that is listed for one parent at a time."`
	Global         bool           `json:"global,omitempty" doc:"List it once for the account, and not in each location."`
	Location       string         `json:"location,omitempty" doc:"For a list that has all locations: the attribute that tells a resource's, or else its parent's."`
	ImportID       string         `json:"import_id,omitempty" doc:"The attribute that it is imported by. The default is id."`
	Complete       bool           `json:"complete,omitempty" doc:"The provider is known to leave none out, so that what a list lacks is gone. An empty list still proves nothing."`
	Engine         string         `json:"engine,omitempty" doc:"The default is terraform."`
	EngineVersion  string         `json:"engine_version,omitempty" doc:"A constraint on the engine's version."`
}

// Within has a list made for each resource of another type.
type Within struct {
	Type      string            `json:"type" doc:"The parents' type. Its own ResourceListing, if it has one, says how they are listed."`
	Arguments map[string]string `json:"arguments" doc:"The parent's attribute that each of these arguments of the list takes."`
}

const defaultEngine = "terraform"

func (d *Definition) settings() driver.Settings {
	return driver.Settings{Engine: cmp.Or(d.Engine, defaultEngine), EngineVersion: d.EngineVersion}
}

var (
	identifier    = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)
	attributePath = regexp.MustCompile(`^[a-z][a-z0-9_]*(\.([a-z][a-z0-9_]*|\d+))*$`)
	sourceAddress = regexp.MustCompile(`^([\w.:-]+/)?[\w-]+/[A-Za-z][\w-]*$`)
	placeholder   = regexp.MustCompile(`\{[a-z_]+\}`)
)

// placeholders gives the text that stands in an argument for each fact of a scan, followed by that.
func placeholders(accountID, location string) []string {
	return []string{"{location}", location, "{account_id}", accountID}
}

// filledIn copies arguments with the scan's account and location in them.
func filledIn(arguments map[string]any, access creds.Access) map[string]any {
	replacer := strings.NewReplacer(placeholders(access.Account.AccountID, access.Location)...)
	filled, _ := jsonval.Map(arguments, func(leaf any) any {
		if text, ok := leaf.(string); ok {
			return replacer.Replace(text)
		}
		return leaf
	}).(map[string]any)
	return filled
}

func (l *Lister) check(ctx context.Context, c *defs.Checker, d *Definition) error {
	if !identifier.MatchString(d.Name) {
		c.Add("name", "a ResourceListing is named after its type of resource, such as aws_kms_key")
	}
	if slices.Contains(l.BuiltIn, d.Name) {
		c.Warn("cmpd lists %s with its own calls, so this counts only for the types that are listed within it", d.Name)
	}
	if d.Disabled {
		return nil
	}
	if !sourceAddress.MatchString(d.Provider) {
		c.Add("provider", "this must be the provider's source address, such as hashicorp/aws")
	}
	if d.Cloud != "" {
		l.Creds.Mappings.Use(ctx, c, "cloud", d.Cloud)
	}
	if d.Global && d.Location != "" {
		c.Add("location", "a global type is in no location: leave out one of the two")
	}
	checkAttribute(c, "location", cmp.Or(d.Location, "id"))
	checkAttribute(c, "import_id", cmp.Or(d.ImportID, "id"))
	checkPlaceholders(c, "config", d.Config)
	checkPlaceholders(c, "provider_config", d.ProviderConfig)
	settings := d.settings()
	if querier, err := l.querier(settings.Engine); err != nil {
		c.Fail("engine", err)
	} else {
		settings.ProviderVersions = map[string]string{d.Provider: d.Version}
		querier.CheckQuery(&c.Problems, settings)
	}
	return l.checkWithin(ctx, c, d)
}

func checkAttribute(c *defs.Checker, location, path string) {
	if !attributePath.MatchString(path) {
		c.Add(location, "this must be the name of an attribute, or a path such as spec.0.name")
	}
}

func checkPlaceholders(c *defs.Checker, location string, arguments map[string]any) {
	jsonval.Walk(arguments, func(value any) {
		text, _ := value.(string)
		for _, found := range placeholder.FindAllString(text, -1) {
			if !slices.Contains(placeholders("", ""), found) {
				c.Add(location, "%s stands for nothing: there are {location} and {account_id}", found)
			}
		}
	})
}

func (l *Lister) checkWithin(ctx context.Context, c *defs.Checker, d *Definition) error {
	if d.Within == nil {
		return nil
	}
	if !identifier.MatchString(d.Within.Type) {
		c.Add("within.type", "this must be a type of resource, such as aws_route53_zone")
	}
	if len(d.Within.Arguments) == 0 {
		c.Add("within.arguments", "name the argument that takes the parent, as in {zone_id: id}")
	}
	for _, argument := range defs.Keys(d.Within.Arguments) {
		checkAttribute(c, "within.arguments."+argument, d.Within.Arguments[argument])
		if _, isRepeated := d.Config[argument]; isRepeated {
			c.Add("within.arguments."+argument, "the config has this argument too")
		}
	}
	all, err := l.enabled(ctx, c.DB)
	if err != nil {
		return err
	}
	_, err = all.lineage(d)
	c.Fail("within.type", err)
	return nil
}
