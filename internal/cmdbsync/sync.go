// Package cmdbsync sends CIs, relations and retirements to a ServiceNow instance.
//
// Triggers note which CIs have changed. One server at a time compares each of those with what the instance last
// accepted of it, and sends it if the two differ.
package cmdbsync

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
)

const (
	defaultSource    = "cmpd"
	defaultBatchSize = 100
	maxBatchSize     = 500
	maxSource        = 200
)

// Sync says which CIs go to which instance.
type Sync struct {
	defs.Header
	URL         string            `json:"url" doc:"The instance, such as https://example.service-now.com."`
	Credential  string            `json:"credential" doc:"Has username and password, or client_id and client_secret. May have ca_certificate."`
	Classes     []string          `json:"classes,omitempty" doc:"With the classes below them, and their hosts. Left out, all."`
	Source      string            `json:"source,omitempty" doc:"A choice of the instance's discovery_source. The default is cmpd."`
	SkipSources []string          `json:"skip_sources,omitempty" doc:"What these tools report to cmpd is not passed on, nor is what comes under the sync's own source."`
	ClassNames  map[string]string `json:"class_names,omitempty" doc:"The instance's table for a class, where its name is another."`
	FieldNames  map[string]string `json:"field_names,omitempty" doc:"The instance's field for an attribute. An empty one leaves the attribute out."`
	BatchSize   int               `json:"batch_size,omitempty" doc:"How many changed CIs go in one request, from 1 to 500. The default is 100."`
	Paused      bool              `json:"paused,omitempty" doc:"Sends nothing, and catches up afterwards."`
}

func (s *Sync) address() string { return strings.TrimRight(s.URL, "/") }

func (s *Sync) source() string { return cmp.Or(s.Source, defaultSource) }

func (s *Sync) batchSize() int { return cmp.Or(s.BatchSize, defaultBatchSize) }

func (s *Sync) skippedSources() []string { return append([]string{s.source()}, s.SkipSources...) }

func (s *Sync) covers(schema cmdb.Schema, class string) bool {
	return len(s.Classes) == 0 ||
		slices.ContainsFunc(s.Classes, func(chosen string) bool { return schema.IsA(class, cmdb.FullName(chosen)) })
}

// table gives the instance's name of a class.
func (s *Sync) table(class string) string {
	return cmp.Or(s.ClassNames[class], s.ClassNames[strings.TrimPrefix(class, cmdb.RootClass+"_")], class)
}

// fieldName is the shape of the name of a table or a field.
var fieldName = regexp.MustCompile(`^[A-Za-z_]\w{0,79}$`)

// field gives the instance's name of an attribute; empty for one that is not sent.
func (s *Sync) field(attribute string) string {
	if name, renamed := s.FieldNames[attribute]; renamed {
		return name
	}
	return fieldName.FindString(attribute)
}

// Service keeps the syncs, and sends for them.
type Service struct {
	Syncs defs.Table[*Sync]

	pool  *pgxpool.Pool
	cmdb  *cmdb.Service
	creds *creds.Service
	log   *slog.Logger
	// tokens holds the newest accessToken of each sync, by its name.
	tokens sync.Map
}

// New registers the kind CMDBSync.
func New(
	pool *pgxpool.Pool, store *defs.Store, cis *cmdb.Service, credentials *creds.Service, log *slog.Logger,
) *Service {
	s := &Service{pool: pool, cmdb: cis, creds: credentials, log: log}
	s.Syncs = defs.Register(store, defs.Kind[*Sync]{
		Name: "CMDBSync", Plural: "cmdb-syncs", Check: s.check, Deleted: deleteSync,
		Stored: func(ctx context.Context, c *defs.Checker, def *Sync) error { return storeSync(ctx, c.DB, def) },
	})
	return s
}

func (s *Service) check(ctx context.Context, c *defs.Checker, def *Sync) error {
	u, err := url.Parse(def.URL)
	switch {
	case err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil ||
		strings.ContainsAny(def.URL, "?#"):
		c.Add("url", "this must be an address such as https://example.service-now.com, with no user and no query")
	case strings.Contains(u.Path, "/api/now"):
		c.Add("url", "give the instance's address alone, without /api/now")
	}
	if credential, ok := s.creds.Credentials.Use(ctx, c, "credential", def.Credential); ok {
		if _, err := usesOAuth(credential); err != nil {
			c.Add("credential", "%s", err)
		}
	}
	for i, class := range def.Classes {
		s.cmdb.UseClass(ctx, c, fmt.Sprintf("classes[%d]", i), class)
	}
	if len(def.Source) > maxSource {
		c.Add("source", "this may have %d characters", maxSource)
	}
	if def.BatchSize < 0 || def.BatchSize > maxBatchSize {
		c.Add("batch_size", "this must be from 1 to %d", maxBatchSize)
	}
	for _, class := range defs.Keys(def.ClassNames) {
		s.cmdb.UseClass(ctx, c, "class_names."+class, class)
		if !fieldName.MatchString(def.ClassNames[class]) {
			c.Add("class_names."+class, "the name of a table has letters, digits and _ only")
		}
	}
	checkFieldNames(c, def.FieldNames)
	return nil
}

func checkFieldNames(c *defs.Checker, names map[string]string) {
	identifies := func(name string) bool { return name == nameField || name == objectIDField || name == sysIDField }
	taken := map[string]string{}
	for _, attribute := range defs.Keys(names) {
		switch at, field := "field_names."+attribute, names[attribute]; {
		case identifies(attribute) || identifies(field):
			c.Add(at, "name, object_id and sys_id identify a CI, and keep their names")
		case field == "":
		case !fieldName.MatchString(field):
			c.Add(at, "the name of a field has letters, digits and _ only")
		case taken[field] != "":
			c.Add(at, "%s goes to the field %s already", taken[field], field)
		default:
			taken[field] = attribute
		}
	}
}

// usesOAuth says how a credential signs in.
func usesOAuth(credential *creds.Credential) (bool, error) {
	has := func(field string) bool { return credential.RevealOrStandIn(field) != "" }
	basic, oauth := has("username") && has("password"), has("client_id") && has("client_secret")
	if basic == oauth {
		return false, fmt.Errorf(
			"the credential %s must have either username and password, or client_id and client_secret", credential.Name)
	}
	return oauth, nil
}
