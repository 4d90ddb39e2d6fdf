package forge_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"cmpd/internal/forge"
	"cmpd/internal/forge/forgetest"
	"cmpd/internal/platform/fault"
)

func clientOf(t *testing.T, kind forge.Kind, handler http.Handler) *forge.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := forge.New(forge.Account{Kind: kind, APIURL: server.URL + "/", Token: forgetest.Token}, "acme/infra")
	check(t, err)
	return client
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// makeEachCall uses all of a client on a stand-in.
func makeEachCall(t *testing.T, client *forge.Client, standIn *forgetest.Forge) {
	ctx, head := t.Context(), strings.Repeat("a", 40)
	for _, want := range []forge.Request{
		{State: forge.Open, IsOwn: true}, {State: forge.Closed},
		{State: forge.Merged, IsOwn: true, MergeCommit: strings.Repeat("c", 40)},
		{State: forge.Merged, IsOwn: true, MergeCommit: head},
	} {
		want.Title, want.URL, want.Head, want.Branch, want.Base = "Grow", "https://forge.example/7", head, "main", strings.Repeat("b", 40)
		standIn.Set(7, want)
		if got, err := client.Request(ctx, 7); err != nil || got != want {
			t.Errorf("got %+v, %v\nwant %+v", got, err, want)
		}
	}
	first, err := client.AddComment(ctx, 7, "mark one")
	check(t, err)
	for range 120 {
		standIn.Write(7, 2, "> mark, quoted")
	}
	last, err := client.AddComment(ctx, 7, "mark two")
	check(t, err)
	if found, err := client.Comments(ctx, 7, "mark"); err != nil || !slices.Equal(found, []forge.Comment{first, last}) || first.Author != forgetest.Bot {
		t.Errorf("the comments are %v, %v", found, err)
	}
	longest := strings.Repeat("🌈", client.Limit().Most/client.Limit().Size("🌈"))
	check(t, client.EditComment(ctx, 7, first.ID, longest))
	if standIn.Comments(7)[0].Body != longest {
		t.Error("the comment was not edited")
	}
	check(t, client.DeleteComment(ctx, 7, last.ID))
	check(t, client.DeleteComment(ctx, 7, last.ID))
	if err := client.EditComment(ctx, 7, last.ID, "again"); fault.CodeOf(err) != fault.NotFound {
		t.Errorf("the edit of a deleted comment gave %v", err)
	}
	for _, result := range []forge.Result{forge.Pending, forge.Pending, forge.Cancelled, forge.Failed, forge.Passed} {
		check(t, client.SetStatus(ctx, forge.Status{Commit: head, Name: "cmpd", Result: result, Description: "Done", URL: "https://cmpd.example/1"}))
	}
	if got := standIn.Status(head, "cmpd"); got != "success: Done" {
		t.Errorf("the status is %q", got)
	}
}

func TestEachCallWorksOnTheStandIns(t *testing.T) {
	for _, kind := range []forge.Kind{forge.GitHub, forge.GitLab} {
		t.Run(string(kind), func(t *testing.T) {
			standIn := forgetest.New(kind, "acme/infra")
			makeEachCall(t, clientOf(t, kind, standIn), standIn)
		})
	}
}

func TestAFailureSaysWhetherAndHowLongToWait(t *testing.T) {
	inTenMinutes := strconv.FormatInt(time.Now().Add(10*time.Minute).Unix(), 10)
	for _, c := range []struct {
		status      int
		headers     []string
		body        string
		code        fault.Code
		least, most time.Duration
	}{
		{429, []string{"Retry-After", "30"}, "", fault.Throttled, 30 * time.Second, 30 * time.Second},
		{429, []string{"Retry-After", "999999"}, "", fault.Throttled, time.Hour, time.Hour},
		{403, []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", inTenMinutes}, "", fault.Throttled, 5 * time.Minute, 10 * time.Minute},
		{403, nil, `{"message": "You have exceeded a secondary rate limit"}`, fault.Throttled, time.Minute, time.Minute},
		{403, []string{"X-RateLimit-Remaining", "9", "X-RateLimit-Reset", inTenMinutes}, "", fault.Unavailable, 0, 0},
		{401, nil, `{"message": "no token ` + forgetest.Token + `"}`, fault.Unavailable, 0, 0},
		{301, []string{"Location", "/moved"}, "", fault.Unavailable, 0, 0},
		{200, nil, "<html>Sign in</html>", fault.Unavailable, 0, 0},
		{404, nil, "", fault.NotFound, 0, 0},
	} {
		_, err := clientOf(t, forge.GitHub, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/moved" {
				t.Error("the token has followed a redirect")
			}
			for pair := range slices.Chunk(c.headers, 2) {
				w.Header().Set(pair[0], pair[1])
			}
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})).Request(t.Context(), 7)
		got, ok := errors.AsType[*fault.Error](err)
		if !ok || got.Code != c.code || got.RetryAfter < c.least || got.RetryAfter > c.most || strings.Contains(got.Message, forgetest.Token) {
			t.Errorf("%+v gave %#v", c, err)
		}
	}
}

func TestGitLabsSquashWithoutAMergeCommitIsTheMerge(t *testing.T) {
	got, err := clientOf(t, forge.GitLab, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"state": "merged", "target_branch": "main", "sha": "a", "merge_commit_sha": null, "squash_commit_sha": "b"}`)
	})).Request(t.Context(), 7)
	if err != nil || got.MergeCommit != "b" || got.IsOwn {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestARepositoryIsNamedAsItsForgeDoes(t *testing.T) {
	for account, want := range map[forge.Account]string{
		{Kind: forge.Gitea, APIURL: "https://example.com/git"}:         "team/infra",
		{Kind: forge.GitLab, APIURL: "https://example.com/git/api/v4"}: "acme/team/infra",
		{Kind: forge.GitLab}: "git/acme/team/infra",
	} {
		if got := account.Repository("git/acme/team/infra"); got != want {
			t.Errorf("%+v gave %s", account, got)
		}
	}
}
