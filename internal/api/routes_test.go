package api_test

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestEveryRouteNeedsAToken(t *testing.T) {
	s := Start(t)
	paths := s.Get("openapi.json").At("paths").Any.(Object)
	paths["/openapi.json"] = Object{"get": nil}
	if len(paths) < 40 {
		t.Errorf("the OpenAPI document has only %d paths", len(paths))
	}
	for path, methods := range paths {
		for method := range methods.(Object) {
			for _, header := range []string{"", "Bearer wrong", "Basic " + Token} {
				reply := s.Send(strings.ToUpper(method)+" "+path[1:], nil, "Authorization", header)
				if reply.Status != 401 || reply.Header.Get("Content-Type") != "application/problem+json" {
					t.Errorf("%s %s with %q gave %d", method, path, header, reply.Status)
				}
			}
		}
	}
	for _, path := range []string{"healthz", "readyz"} {
		Equal(t, s.Send("GET "+path, nil, "Authorization", "").Status, "200")
	}
}

func TestWhatDoesNotExistIsNotFound(t *testing.T) {
	s := Start(t)
	for _, path := range []string{"/orders/9", "/orders/%00", "/orders/9/log", "/stacks/x", "/cis/x", "/cis?stack=x",
		"/scripts/%ff", "/nothing"} {
		s.Expect(404, "GET "+path, nil)
	}
}
