package ui

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

func TestLinksEscapeTheirPartsAndKeepTheQuery(t *testing.T) {
	if got := Link(Path("stacks", "a/b c"), "tab", "x&y", "empty", ""); got != "/stacks/a%2Fb%20c?tab=x%26y" {
		t.Errorf("the link is %s", got)
	}
	request := &Request{Request: httptest.NewRequest(http.MethodGet, "/orders?cursor=abc&owner=ann&status=failed", nil)}
	ctx := context.WithValue(t.Context(), requestKey{}, request)
	if got := Here(ctx, "status", ""); got != "/orders?owner=ann" {
		t.Errorf("this page without its status is %s", got)
	}
}

func TestTheMenuHasOnlyWhatTheUserMayOpen(t *testing.T) {
	request := &Request{Caller: auth.Caller{Roles: []string{auth.Requester}}}
	var paths []string
	for _, section := range menu(context.WithValue(t.Context(), requestKey{}, request)) {
		for _, entry := range section.entries {
			paths = append(paths, entry.path)
		}
	}
	want := []string{"/catalog", "/stacks", "/environments", "/orders", "/attention", "/rollouts", "/pull-requests", "/cmdb", "/costs"}
	if !slices.Equal(paths, want) {
		t.Errorf("a requester's menu has %v", paths)
	}
}

func TestOneWhoIsNotSignedInIsSentToDoSo(t *testing.T) {
	reply, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/stacks?owner=ann", nil)
	new(Site).Refuse(reply, request, fault.New(fault.Unauthenticated, "sign in first"))
	if got := reply.Header().Get("Location"); got != "/sign-in?next=%2Fstacks%3Fowner%3Dann" {
		t.Errorf("it answers %d, and leads to %s", reply.Code, got)
	}
}
