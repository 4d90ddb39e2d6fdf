package e2e

import (
	"io"
	"net/http"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestDisablingOrDeletingAUserEndsTheirAccessForGood(t *testing.T) {
	s := StartProcess(t, "--workers", "0")
	s.Item("text")
	dana := s.User("dana", "requester")
	order := dana.Place("text", "waits", Object{"text": "x"})
	request := Must(http.NewRequest("GET", s.URL+"/api/v1/orders/"+order.Text("id")+"/log", nil))
	request.Header = http.Header{"Authorization": {"Bearer " + dana.ClientEnv["CMPD_TOKEN"]}, "Accept": {"text/event-stream"}}
	stream, err := http.DefaultClient.Do(request)
	if err != nil || stream.StatusCode != 200 {
		t.Fatal(stream, err)
	}
	defer stream.Body.Close()
	s.Apply("{kind: User, name: dana, roles: [requester], disabled: true}")
	dana.Expect(401, "GET /me", nil)
	s.Expect(409, "POST /users/dana/tokens", nil, "disabled")
	if _, err := io.ReadAll(stream.Body); err == nil {
		t.Error("the stream ended as if it were whole")
	}
	s.Apply("{kind: User, name: dana, roles: [requester]}")
	dana.Expect(401, "GET /me", nil)

	eve := s.User("eve", "requester")
	s.CLI("delete", "user", "eve")
	s.User("eve", "requester")
	eve.Expect(401, "GET /me", nil)
}
