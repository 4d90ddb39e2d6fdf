package comment

import "cmpd/internal/orders"

// costLines has the totals, and then the resources as details, which a long comment leaves out first.
func costLines(order *orders.Order) []line {
	if order.Cost == nil {
		return nil
	}
	lines := []line{newLine("#", "Cost: "+order.Cost.String())}
	for _, resource := range order.Cost.Lines() {
		l := newLine("#", "    "+resource.Address+": "+resource.Text)
		l.isDetail = true
		lines = append(lines, l)
	}
	return lines
}

// costOverview is empty unless the cost changes.
func costOverview(order *orders.Order) string {
	cost := order.Cost
	if cost == nil || cost.After.Equal(cost.Before.Decimal) {
		return ""
	}
	text := "; cost: " + cost.After.Minus(cost.Before).Signed() + " " + cost.Currency + " a month"
	if len(cost.Unpriced)+len(cost.Partial) > 0 {
		text += ", without what has no price"
	}
	return text
}
