package now_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestServiceNowRoutesNeedSignIn(t *testing.T) {
	s := Start(t)
	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
	for _, spec := range []string{
		"GET table/cmdb_ci", "POST v1/table/cmdb_ci", "GET v2/table/cmdb_ci/x", "PUT table/cmdb_ci/x",
		"PATCH table/cmdb_ci/x",
		"DELETE table/cmdb_ci/x", "POST identifyreconcile", "POST identifyreconcile/query",
		"POST cmp_catalog_api/submitrequest",
		"GET cmp_catalog_api/status", "GET cmp_catalog_api/stacks", "GET nothing",
	} {
		for _, header := range []string{"", "Bearer wrong", "Basic !", basic("admin:cmpd_wrong"), basic("admin:"),
			basic("eve:" + Token), basic(":" + Token)} {
			reply := s.Send(strings.Replace(spec, " ", " api/now/", 1), nil, "Authorization", header)
			Equal(t, fmt.Sprint(spec, reply.Status, reply.Text("error.message")),
				fmt.Sprint(spec, 401, "User Not Authenticated"))
			Contains(t, reply.Header.Get("WWW-Authenticate"), "Basic", "Bearer")
		}
	}
	Equal(t, s.Send("GET api/now/table/sys_user?user_name=admin", nil, "Authorization",
		basic("admin:"+Token)).At("result.0.name"), "admin")
	Equal(t, s.Send("GET /cis", nil, "Authorization", basic("admin:"+Token)).Status, "401")
	Equal(t, s.Send("POST api/now/table/cmdb_ci", Object{}, "Sec-Fetch-Site", "cross-site").Status, "403")
	Equal(t, s.Send("GET api/now/table/cmdb_ci", nil, "Accept", "application/xml").Status, "406")
	s.Now(404, "GET /attachment/x", nil, "there is no route")
	Equal(t, s.Now(405, "DELETE /table/cmdb_ci", nil).Header.Values("Allow"), `["GET","POST"]`)
}
