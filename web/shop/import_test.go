package shop_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestAnImportIsOfferedToOperatorsAndOnlyWhereTheDriverCan(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Publish("remote", Write(t, "fake-service.yaml", "\n---\nresources: [{name: disk}]"))
	operator, requester := s.PageReader("kim", "operator"), s.PageReader("dana", "requester")
	_, page := operator("/imports")
	Contains(t, page, "/imports/text")
	Lacks(t, "the items", page, "/imports/remote")
	status, page := operator("/imports/remote")
	Equal(t, status, "404")
	Contains(t, page, "take over a state file")
	for _, path := range []string{"/imports", "/imports/text"} {
		status, _ := requester(path)
		Equal(t, status, "403")
	}
	_, page = requester("/stacks")
	Lacks(t, "a requester's stacks", page, "/imports")
}
