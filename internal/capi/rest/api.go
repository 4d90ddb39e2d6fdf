// Package rest turns CloudAPI definitions into CAPI methods that call a REST service.
package rest

import (
	"cmp"
	"context"
	"strings"

	"cmpd/internal/capi"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

// The ways to sign in.
const (
	bearerAuth = "bearer"
	basicAuth  = "basic"
	headerAuth = "header"
)

// Where a parameter goes.
const (
	inPath   = "path"
	inQuery  = "query"
	inHeader = "header"
	inBody   = "body"
)

// The types of a parameter.
const (
	stringType  = "string"
	numberType  = "number"
	booleanType = "boolean"
	objectType  = "object"
	listType    = "list"
)

const (
	defaultTimeout    = "30s"
	defaultReplyBytes = 1 << 20
	defaultRetries    = 2
)

// CloudAPI is a REST service, and the methods that steps may call on it.
type CloudAPI struct {
	defs.Header
	Provider      string            `json:"provider,omitempty" doc:"What steps name. The default is the definition's name."`
	BaseURL       string            `json:"base_url"`
	Auth          *APIAuth          `json:"auth,omitempty"`
	Headers       map[string]string `json:"headers,omitempty" doc:"Sent with every request. No place for a secret."`
	CACertificate string            `json:"ca_certificate,omitempty" doc:"PEM, trusted in place of the system's authorities."`
	APILimits
	Methods []APIMethod `json:"methods"`
}

// APIAuth says how a credential is sent.
type APIAuth struct {
	Type       string `json:"type" enum:"bearer,basic,header"`
	Credential string `json:"credential" doc:"It has the field token, or for basic the fields username and password."`
	Header     string `json:"header,omitempty" doc:"The header that holds the token, for the type header."`
}

// APILimits bound one request. A method's take the place of its API's.
type APILimits struct {
	Timeout       string `json:"timeout,omitempty" doc:"For one attempt, reply included. The default is 30s."`
	MaxReplyBytes *int   `json:"max_reply_bytes,omitempty" doc:"The default is 1 MiB."`
}

// APIMethod is one request.
type APIMethod struct {
	Interface  string         `json:"interface"`
	Method     string         `json:"method"`
	Version    string         `json:"version"`
	HTTPMethod string         `json:"http_method" enum:"GET,POST,PUT,PATCH,DELETE"`
	Path       string         `json:"path" doc:"Below the base URL, with {name} for each path parameter."`
	Parameters []APIParameter `json:"parameters,omitempty"`
	Accept     []int          `json:"accept,omitempty" doc:"The 4xx statuses that count as success, as 2xx do."`
	Safe       bool           `json:"safe,omitempty" doc:"Whether sending it twice does no more than sending it once."`
	Retries    *int           `json:"retries,omitempty" doc:"For a safe method only. The default is 2."`
	APILimits
}

// APIParameter is one value of a request.
type APIParameter struct {
	Name        string `json:"name"`
	In          string `json:"in" enum:"path,query,header,body"`
	Type        string `json:"type,omitempty" enum:"string,number,boolean,object,list"`
	Required    bool   `json:"required,omitempty"`
	Description string `json:"description,omitempty"`
}

// Service keeps CloudAPI definitions.
type Service struct {
	APIs defs.Table[*CloudAPI]
	// CheckCallers reports the steps that an edit of a provider's methods would break. Blocks are above this package.
	CheckCallers func(ctx context.Context, c *defs.Checker, provider string) error

	db      postgres.DB
	creds   *creds.Service
	builtIn capi.Registry
}

// New registers the kind CloudAPI. No definition can take the provider of a built-in method.
func New(db postgres.DB, store *defs.Store, credentials *creds.Service, builtIn capi.Registry) *Service {
	s := &Service{db: db, creds: credentials, builtIn: builtIn}
	s.APIs = defs.Register(store, defs.Kind[*CloudAPI]{
		Name: "CloudAPI", Plural: "cloud-apis", Write: auth.Design, Prepare: prepare, Check: s.check,
	})
	return s
}

func prepare(_ *defs.Checker, api, _ *CloudAPI) {
	api.Provider = cmp.Or(api.Provider, api.Name)
	for i := range api.Methods {
		method := &api.Methods[i]
		method.HTTPMethod = strings.ToUpper(method.HTTPMethod)
		for j := range method.Parameters {
			parameter := &method.Parameters[j]
			parameter.Type = cmp.Or(parameter.Type, stringType)
			parameter.Required = parameter.Required || parameter.In == inPath
		}
	}
}

// Methods gives the built-in methods, and those of every definition.
func (s *Service) Methods(ctx context.Context, db postgres.DB) (capi.Registry, error) {
	apis, err := s.APIs.List(ctx, db)
	methods := append(capi.Registry{}, s.builtIn...)
	for _, api := range apis {
		for _, method := range api.Methods {
			methods = append(methods, s.method(api, method))
		}
	}
	return methods, err
}

func (s *Service) method(api *CloudAPI, m APIMethod) capi.Method {
	parameters := make([]capi.Parameter, len(m.Parameters))
	for i, p := range m.Parameters {
		parameters[i] = capi.Parameter{
			Name: p.Name, Required: p.Required, Object: p.Type == objectType, Description: p.Description,
			Check: func(value any) error {
				_, err := p.convert(value)
				return err
			},
		}
	}
	return capi.Method{
		Key:        capi.Key{Provider: api.Provider, Interface: m.Interface, Method: m.Method, Version: m.Version},
		Parameters: parameters, CloudAPI: api.Name, ReadOnly: m.HTTPMethod == "GET",
		Run: endpoint{service: s, api: api, method: m}.run,
	}
}

// fields gives the fields that its credential must have.
func (a *APIAuth) fields() []string {
	if a.Type == basicAuth {
		return []string{"username", "password"}
	}
	return []string{"token"}
}
