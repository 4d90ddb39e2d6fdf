package runs_test

import (
	"fmt"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestThePagesOfAStackAndItsOrdersShowWhatItHasAndNoSecret(t *testing.T) {
	const canary = "canary-on-a-page"
	s := Start(t)
	s.Item("secret")
	read := s.PageReader("dana", "requester")
	dana := s.With(s.Login("dana", Password).Text("token"))
	stack := "/stacks/" + dana.Order("secret", "db", Object{"password": canary}, "succeeded").Text("stack_id")
	dana.Preview("db", Object{"password": canary + "-2"})
	for path, parts := range map[string][]string{
		"/stacks":   {stack},
		"/orders":   {"/orders/1", "(preview)"},
		stack:       {"thing.login", "(sensitive)"},
		"/orders/2": {"thing.login", "Apply this plan"},
	} {
		status, page := read(path)
		Equal(t, fmt.Sprint(path, " ", status), path+" 200")
		Contains(t, page, parts...)
		Lacks(t, path, page, canary)
	}
}

func TestAFailedOrdersPageSaysWhyAndOffersARetryToWhoMayOperate(t *testing.T) {
	s := Start(t)
	s.Item("partial")
	s.Order("partial", "p", nil, "failed")
	for role, mayRetry := range map[string]string{"operator": "true", "auditor": "false"} {
		_, page := s.PageReader("the-"+role, role)("/orders/1")
		Contains(t, page, "it exited with 1")
		Equal(t, strings.Contains(page, "/retry"), mayRetry)
	}
}
