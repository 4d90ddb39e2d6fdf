package issuer

import "testing"

func TestANameCantPassForOtherPartsOfASubject(t *testing.T) {
	for want, c := range map[string]struct {
		workload Workload
		detail   Detail
	}{
		"account:dev:item:app:stack:s:access:read": {Workload{Account: "dev", Item: "app", Stack: "s", Access: Read}, ""},
		"account:dev:item:app:access:write":        {Workload{Account: "dev", Item: "app", Stack: "s", Access: Write}, ByItem},
		"account:dev:access:write":                 {Workload{Account: "dev", Item: "app", Stack: "s", Access: Write}, ByAccount},
		"account:dev%3Aitem%3Adb:item:a%3Astack%3Ab:stack:s:access:read": {
			Workload{Account: "dev:item:db", Item: "a:stack:b", Stack: "s", Access: Read}, ByStack,
		},
		"account:a%253Ab:access:read": {Workload{Account: "a%3Ab", Access: Read}, ByAccount},
	} {
		if got := c.workload.Subject(c.detail); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
