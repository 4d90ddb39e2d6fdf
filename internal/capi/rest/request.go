package rest

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"cmpd/internal/capi"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// request is what is sent, with its secrets in clear. No part of it may stand in an error or a log.
type request struct {
	method, url string
	header      http.Header
	body        []byte
}

func (r request) with(ctx context.Context) (*http.Request, error) {
	out, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(r.body))
	if err != nil {
		return nil, errors.New("its URL is not valid")
	}
	out.Header = r.header.Clone()
	return out, nil
}

// build puts each value in the one place that the definition gives it, encoded for that place.
func (e endpoint) build(call capi.Call) (request, error) {
	header := http.Header{"Accept": {"application/json"}, "User-Agent": {"cmpd"}}
	segments, query, body := map[string]string{}, url.Values{}, map[string]any{}
	for _, p := range e.method.Parameters {
		given := call.Parameters[p.Name]
		value, err := p.convert(seal.Reveal(given))
		if err != nil {
			return request{}, fmt.Errorf("parameter %s: %w", p.Name, err)
		}
		text := jsonval.Text(value)
		// The service may echo a secret, in the spelling that it was sent in.
		jsonval.Walk(given, func(leaf any) {
			if seal.HasSecret(leaf) {
				call.Redactor.Add([]any{leaf, url.PathEscape(jsonval.Text(seal.Reveal(leaf)))})
			}
		})
		switch {
		case value == nil:
		case p.In == inPath:
			segments["{"+p.Name+"}"] = url.PathEscape(text)
		case p.In == inQuery:
			query.Set(p.Name, text)
		case p.In == inHeader:
			header.Set(p.Name, text)
		default:
			body[p.Name] = value
		}
	}
	path := placeholder.ReplaceAllStringFunc(e.method.Path, func(hole string) string { return segments[hole] })
	if hasDotSegment(path) {
		return request{}, errors.New("a value can't make . or .. a part of the path")
	}
	r := request{method: e.method.HTTPMethod, url: strings.TrimRight(e.api.BaseURL, "/") + path, header: header}
	if len(query) > 0 {
		r.url += "?" + query.Encode()
	}
	if slices.ContainsFunc(e.method.Parameters, func(p APIParameter) bool { return p.In == inBody }) {
		r.body = []byte(jsonval.Text(body))
		header.Set("Content-Type", "application/json")
	}
	for _, name := range defs.Keys(e.api.Headers) {
		header.Set(name, e.api.Headers[name])
	}
	return r, nil
}

func hasDotSegment(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(segment string) bool {
		// Some servers drop what follows a semicolon before they resolve the path.
		plain, _ := url.PathUnescape(segment)
		plain, _, _ = strings.Cut(plain, ";")
		return plain == "." || plain == ".."
	})
}

// convert gives a value the parameter's type; nil for one that is left out. Its errors don't quote the value.
func (p APIParameter) convert(value any) (any, error) {
	if value == nil {
		if p.Required {
			return nil, errors.New("it is required, and has no value")
		}
		return nil, nil
	}
	text, isScalar := defs.Scalar(value)
	var fits bool
	switch p.Type {
	case objectType:
		_, fits = value.(map[string]any)
	case listType:
		_, fits = value.([]any)
	case numberType:
		decoded, err := jsonval.Decode([]byte(text))
		if number, ok := decoded.(json.Number); ok && err == nil {
			value, fits = number, true
		}
	case booleanType:
		if fits = text == "true" || text == "false"; fits {
			value = text == "true"
		}
	default:
		if fits = isScalar; fits {
			value = text
		}
	}
	switch {
	case !fits:
		return nil, fmt.Errorf("it must be of type %s, and is %s", p.Type, jsonval.Describe(value))
	// An escaped slash is not enough: many servers and proxies decode it before they route.
	case p.In == inPath && (text == "" || strings.ContainsAny(text, `/\`)):
		return nil, errors.New("a value in the path can't be empty, or hold a slash")
	case (p.In == inPath || p.In == inHeader) && strings.ContainsFunc(jsonval.Text(value), unicode.IsControl):
		return nil, fmt.Errorf("a value in the %s can't hold a control character", p.In)
	}
	return value, nil
}

func (a *APIAuth) fits(credential *creds.Credential) error {
	for _, field := range a.fields() {
		switch value := credential.RevealOrStandIn(field); {
		case value == "":
			return fmt.Errorf("the credential %s needs the field %s", credential.Name, field)
		case strings.ContainsFunc(value, unicode.IsControl):
			return fmt.Errorf("the field %s of the credential %s holds a control character", field, credential.Name)
		case field == "username" && strings.Contains(value, ":"):
			return fmt.Errorf("the username of the credential %s holds a colon", credential.Name)
		}
	}
	return nil
}

// sign adds today's credential to a request.
func (e endpoint) sign(ctx context.Context, r request, redactor *seal.Redactor) error {
	auth := e.api.Auth
	if auth == nil {
		return nil
	}
	credential, err := e.service.creds.Read(ctx, e.service.db, auth.Credential)
	if err != nil {
		return err
	}
	if err := auth.fits(credential); err != nil {
		return err
	}
	credential.AddSecrets(redactor)
	name, value := "Authorization", credential.Reveal("token")
	switch auth.Type {
	case bearerAuth:
		value = "Bearer " + value
	case basicAuth:
		pair := credential.Reveal("username") + ":" + credential.Reveal("password")
		encoded := base64.StdEncoding.EncodeToString([]byte(pair))
		redactor.Add([]any{pair, encoded})
		value = "Basic " + encoded
	default:
		name = auth.Header
	}
	redactor.Add(value)
	r.header.Set(name, value)
	return nil
}
