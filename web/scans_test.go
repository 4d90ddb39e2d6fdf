package web_test

import (
	"errors"
	"testing"

	"cmpd/internal/scans/listing"
	. "cmpd/internal/server/servertest"
)

func TestThePagesOfAScanAndOfWhatItHasFound(t *testing.T) {
	s := Start(t)
	s.Publish("one", FakeTemplate(t, "---\nresources: [{name: one}]"))
	s.Order("one", "lost", nil, "succeeded")
	s.Estate.Lists("local", "thing")
	s.Estate.Put("local", "aws_vpc", "vpc-1", Object{"tags": Object{"Name": "by-hand"}})
	s.Estate.AfterListing(func(request listing.Request, _ *listing.Result) error {
		if request.Type.Name == "aws_vpc" {
			return errors.New("<b>throttled")
		}
		return nil
	})
	scan := s.Scan("local").Text("id")
	operator, requester := s.PageReader("olga", "operator"), s.PageReader("rita", "requester")
	for path, parts := range map[string][]string{
		"/scans?account=local":                    {"POST /service-accounts/local/scan", "1 failure"},
		"/scans/" + scan:                          {"&lt;b&gt;throttled", "Gone from stacks", "account_id=local"},
		"/cmdb?unowned=on&account_id=local":       {"by-hand", "Unowned"},
		"/cmdb/" + s.CIs("unowned=true", "id")[0]: {"Last seen"},
		"/cmdb/" + s.CIs("stack=lost", "id")[0]:   {"A scan did not find it"},
		"/stacks/lost":                            {"A scan did not find", "thing.one"},
		"/attention":                              {"A scan did not find"},
		"/definitions/service-accounts/local":     {"/scans?account=local"},
	} {
		status, page := operator(path)
		Equal(t, status, "200")
		Contains(t, page, parts...)
		_, page = requester(path)
		Lacks(t, path, page, "by-hand", "throttled")
	}
	_, page := s.PageReader("otto", "auditor")("/scans")
	Lacks(t, "an auditor's page", page, "POST /service-accounts")
}
