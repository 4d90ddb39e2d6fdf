package comment_test

import (
	"strings"
	"testing"

	"cmpd/internal/driver"
	"cmpd/internal/format/money"
	"cmpd/internal/orders"
	"cmpd/internal/pullrequests/comment"
)

func TestTheCostIsInTheTableAndNamesWhatHasNoPrice(t *testing.T) {
	var c comment.Comment
	c.Add(planned("app", orders.Order{
		Changes: []driver.Change{{Address: "a.b", Action: driver.Delete}},
		Cost: &driver.Cost{
			Currency: "USD", Before: money.Whole(5), After: money.Whole(2), Unpriced: []string{"c.d"},
			Resources: []driver.ResourceCost{{Address: "a.b", Before: new(money.Whole(3)), After: &money.Amount{}}},
		},
	}))
	text := c.Text(roomy)
	for _, want := range []string{
		"1 to delete; cost: -3.00 USD a month, without what has no price |",
		"# Cost: 5.00 → 2.00 USD a month (-3.00), without 1 resource that has no price\n",
		"a.b: 3.00 → 0.00\n", "c.d: no price\n",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}
