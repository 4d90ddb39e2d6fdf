package rest

import (
	"context"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"cmpd/internal/capi"
	"cmpd/internal/defs"
	"cmpd/internal/format/expr"
)

const (
	maxTimeout    = 10 * time.Minute
	maxReplyBytes = 16 << 20
	maxRetries    = 5
)

var (
	headerName  = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	placeholder = regexp.MustCompile(`\{[^{}/]*\}`)
	literalPath = regexp.MustCompile(`^/([\w.~!&'()*+,;=:@/-]|%[0-9A-Fa-f]{2})*$`)
	// ownHeaders say where a request goes, or how it is framed.
	ownHeaders = []string{
		"Host", "Connection", "Content-Length", "Transfer-Encoding",
		"Accept-Encoding", "Upgrade", "Te", "Trailer", "Expect",
	}
)

func (s *Service) check(ctx context.Context, c *defs.Checker, api *CloudAPI) error {
	checkBaseURL(c, api)
	checkLimits(c, "", api.APILimits)
	// Authorization belongs to auth, so that no token stands in a definition that reads back.
	headers := headerSet{"Authorization": true}
	if api.Auth != nil {
		s.checkAuth(ctx, c, api.Auth, headers)
	}
	for _, name := range defs.Keys(api.Headers) {
		headers.claim(c, "headers."+name, name)
		if strings.ContainsFunc(api.Headers[name], unicode.IsControl) {
			c.Add("headers."+name, "a header holds no control character")
		}
	}
	if len(api.Methods) == 0 {
		c.Add("methods", "a CloudAPI needs at least one method")
	}
	seen := map[capi.Key]bool{}
	for i, method := range api.Methods {
		at := fmt.Sprintf("methods[%d]", i)
		key := capi.Key{Interface: method.Interface, Method: method.Method, Version: method.Version}
		if seen[key] {
			c.Add(at+".method", "there is already a version %s of %s.%s", key.Version, key.Interface, key.Method)
		}
		seen[key] = true
		checkMethod(c, at, method)
		checkParameters(c, at, method, headers)
	}
	methods, err := s.Methods(ctx, c.DB)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(methods, func(m capi.Method) bool {
		return m.Provider == api.Provider && m.CloudAPI != api.Name
	}) {
		c.Add("provider", "there is already a provider named %q", api.Provider)
	}
	if previous, ok := c.Previous.(*CloudAPI); ok {
		return s.CheckCallers(ctx, c, previous.Provider)
	}
	return nil
}

func checkBaseURL(c *defs.Checker, api *CloudAPI) {
	// The URL is not quoted: it may hold a password.
	base, err := url.Parse(api.BaseURL)
	switch {
	case strings.ContainsAny(api.BaseURL, "{}$"):
		c.Add("base_url", "this is fixed text: no expression or parameter can choose the host")
	case err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "":
		c.Add("base_url", "this must be a URL that starts with https:// or http://")
	case base.User != nil || strings.ContainsAny(api.BaseURL, "?#"):
		c.Add("base_url", "a base URL has no user, password, query or fragment; a credential goes in auth")
	case api.CACertificate != "" && base.Scheme != "https":
		c.Add("ca_certificate", "this needs a base URL that starts with https://")
	case api.CACertificate != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(api.CACertificate)):
		c.Add("ca_certificate", "this holds no certificate in PEM")
	}
}

func checkLimits(c *defs.Checker, at string, limits APILimits) {
	timeout, err := time.ParseDuration(limits.Timeout)
	if limits.Timeout != "" && (err != nil || timeout <= 0 || timeout > maxTimeout) {
		c.Add(defs.Join(at, "timeout"), "this must be a time such as 30s, above zero and up to %.0fm",
			maxTimeout.Minutes())
	}
	if size := limits.MaxReplyBytes; size != nil && (*size < 1 || *size > maxReplyBytes) {
		c.Add(defs.Join(at, "max_reply_bytes"), "this must be from 1 to %d", maxReplyBytes)
	}
}

func (s *Service) checkAuth(ctx context.Context, c *defs.Checker, auth *APIAuth, headers headerSet) {
	c.OneOf("auth.type", auth.Type, bearerAuth, basicAuth, headerAuth)
	switch {
	case auth.Type != headerAuth && auth.Header != "":
		c.Add("auth.header", "only the type %s takes a header", headerAuth)
	case auth.Type == headerAuth && !strings.EqualFold(auth.Header, "Authorization"):
		c.Require("auth.header", auth.Header)
		headers.claim(c, "auth.header", auth.Header)
	}
	if credential, ok := s.creds.Credentials.Use(ctx, c, "auth.credential", auth.Credential); ok {
		if err := auth.fits(credential); err != nil {
			c.Add("auth.credential", "%s", err)
		}
	}
}

// headerSet holds the headers that have a value already.
type headerSet map[string]bool

func (taken headerSet) claim(c *defs.Checker, at, name string) {
	canonical := http.CanonicalHeaderKey(name)
	switch {
	case !headerName.MatchString(name):
		c.Add(at, "a header's name has letters, digits, _ and - only")
	case slices.Contains(ownHeaders, canonical):
		c.Add(at, "cmpd sets the header %s itself", canonical)
	case taken[canonical]:
		c.Add(at, "the header %s is set elsewhere, or belongs to auth", canonical)
	}
	taken[canonical] = true
}

func checkMethod(c *defs.Checker, at string, m APIMethod) {
	c.Require(at+".interface", m.Interface)
	c.Require(at+".method", m.Method)
	c.Require(at+".version", m.Version)
	if !readable(m.Interface, "M") || m.Interface == capi.ScriptInterface {
		c.Add(at+".interface", "no expression could read the responses of an interface of this name: choose another")
	}
	if !readable("I", m.Method) {
		c.Add(at+".method",
			"no expression could read the response of a method of this name: leave out dots and brackets")
	}
	c.OneOf(at+".http_method", m.HTTPMethod, "GET", "POST", "PUT", "PATCH", "DELETE")
	checkLimits(c, at, m.APILimits)
	switch {
	case m.Retries == nil:
	case !m.Safe:
		c.Add(at+".retries", "only a method that is marked safe is sent again")
	case *m.Retries < 0 || *m.Retries > maxRetries:
		c.Add(at+".retries", "this must be from 0 to %d", maxRetries)
	}
	for i, status := range m.Accept {
		if status < 400 || status > 499 {
			c.Add(fmt.Sprintf("%s.accept[%d]", at, i), "this must be from 400 to 499")
		}
	}
	if shape := placeholder.ReplaceAllString(m.Path, "x"); !literalPath.MatchString(shape) || hasDotSegment(shape) {
		c.Add(at+".path",
			"a path starts with /, has {name} for each parameter, and has no query, space, expression, . or ..")
	}
}

// readable reports whether an expression can name a method.
func readable(iface, method string) bool {
	text, err := expr.Parse("${" + iface + "." + method + ".Output}")
	if err != nil || !text.IsWhole() {
		return false
	}
	name, _ := text[0].Expr.Name.Static()
	member, _ := text[0].Expr.Member.Static()
	return text[0].Expr.Form == expr.StepOutput && name == iface && member == method
}

func checkParameters(c *defs.Checker, at string, m APIMethod, shared headerSet) {
	headers := headerSet{"Content-Type": true}
	for name := range shared {
		headers[name] = true
	}
	places := map[string]string{}
	for i, p := range m.Parameters {
		at := fmt.Sprintf("%s.parameters[%d]", at, i)
		c.Require(at+".name", p.Name)
		if _, twice := places[p.Name]; twice {
			c.Add(at+".name", "there is already a parameter named %q", p.Name)
		}
		places[p.Name] = p.In
		c.OneOf(at+".in", p.In, inPath, inQuery, inHeader, inBody)
		c.OneOf(at+".type", p.Type, stringType, numberType, booleanType, objectType, listType)
		switch {
		case p.In != inBody && (p.Type == objectType || p.Type == listType):
			c.Add(at+".type", "only the body can hold an object or a list")
		case p.In == inBody && m.HTTPMethod == http.MethodGet:
			c.Add(at+".in", "a GET has no body")
		case p.In == inHeader:
			headers.claim(c, at+".name", p.Name)
		case p.In == inPath && !slices.Contains(placeholder.FindAllString(m.Path, -1), "{"+p.Name+"}"):
			c.Add(at+".name", "the path has no {%s}", p.Name)
		}
	}
	for _, hole := range placeholder.FindAllString(m.Path, -1) {
		if places[strings.Trim(hole, "{}")] != inPath {
			c.Add(at+".path", "%s needs a parameter of that name, with in: path", hole)
		}
	}
}
