package rest_test

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestABadCloudAPIIsRefusedWhenStored(t *testing.T) {
	s := Start(t)
	good := strings.Replace(Desk, "URL", "https://desk.example.com", 1)
	for _, c := range [][]string{
		{"desk.example.com", "${parameter.host}", "base_url", "can choose the host"},
		{"https://", "https://me:pw@", "a credential goes in auth"},
		{"https://", "ftp://", "starts with https://"},
		{"name: Desk", "name: Desk\nprovider: Terraform OpenSource", "already a provider"},
		{"name: Desk", "name: Desk\nca_certificate: x", "no certificate"},
		{"token: ", "key: ", "needs the field token"},
		{"type: header", "type: bearer", "only the type header"},
		{"X-Team", "Authorization", "belongs to auth"},
		{"X-Note", "host", "sets the header Host itself"},
		{"X-Note", "x-key", "set elsewhere"},
		{"2000", "0", "max_reply_bytes"},
		{"timeout: 2s", "timeout: 2", "methods[0].timeout"},
		{"timeout: 2s", "retries: 1", "marked safe"},
		{"timeout: 2s", "accept: [500]", "from 400 to 499"},
		{"POST", "GET", "a GET has no body"},
		{"/queues/", "queues/", "starts with /"},
		{"/tickets", "/../tickets", "methods[0].path"},
		{"/tickets", "/tickets?a=b", "has no query"},
		{"{queue}", "{line}", "{line} needs a parameter", "the path has no {queue}"},
		{"in: query", "in: query, type: object", "only the body"},
		{"interface: Tickets", "interface: parameter", "no expression could read"},
	} {
		s.Refused(strings.Replace(good, c[0], c[1], 1), c[2:]...)
	}
}
