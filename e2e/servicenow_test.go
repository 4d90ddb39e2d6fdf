package e2e

import (
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

const rackClass = `
kind: CIClass
name: u_rack
attributes:
  number: string
  slots: integer
  network: {type: reference, class: cmdb_ci_network}
`

func TestServiceNowRealClientReadsAndWrites(t *testing.T) {
	s := Start(t, "--trusted-proxy", "127.0.0.1")
	s.Apply(rackClass)
	s.Item("text")
	s.Order("text", "t", Object{"text": "hello"}, "succeeded")
	network := s.Record("cmdb_ci_network", Object{"name": "shop", "cidr": "10.0.0.0/16"})

	// The client speaks HTTPS only, so it gets the proxy that a real cmpd has.
	front := TLSServer(t, &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(Must(url.Parse(s.URL)))
		r.SetXForwarded()
		r.Out.Host = r.In.Host
	}})
	node := exec.CommandContext(t.Context(), "node", "testdata/servicenow/client.cjs")
	node.Env = []string{
		"NODE_PATH=" + tool(t, "servicenow-client/node_modules"), "PORT=" + Must(url.Parse(front.URL)).Port(),
		"TOKEN=" + Token,
		"NODE_EXTRA_CA_CERTS=" + filepath.Join(Write(t, "ca.pem", Certificate(front)), "ca.pem"),
	}
	var errOut strings.Builder
	node.Stderr = &errOut
	text, err := node.Output()
	if err != nil {
		t.Fatalf("node: %v\n%s", err, &errOut)
	}
	out := ValueOf(Must(jsonval.Decode(text)))
	Equal(t, out.At("signedIn"), "Authenticated")
	Equal(t, out.At("created.network"), `{"display_value":"shop","link":"`+front.URL+`/api/now/table/cmdb_ci_network/`+
		network+`"}`)
	Equal(t, out.At("created.install_status"), "Installed")
	Equal(t, out.At("sysId"), out.Text("created.sys_id"))
	Equal(t, out.At("updated.slots"), "8")
	Equal(t, out.At("found"), `[{"name":"till","network.cidr":"10.0.0.0/16","slots":"8"}]`)
	Equal(t, out.At("sample.0.address"), "thing.note")
	Contains(t, out.Text("badQuery.error.message"), "nonsense")
	Equal(t, out.At("deleted"), "204")
	Equal(t, out.At("left"), "[]")
	Equal(t, out.At("refused"), "401")
}
