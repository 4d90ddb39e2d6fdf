package ui

import "cmpd/internal/orders"

// OrderVerb says what an order does, and whether it only previews that.
func OrderVerb(order *orders.Order) string {
	verb := Verb(order.Operation)
	if len(order.Adopts) > 0 {
		verb = "Adopt"
	}
	if order.Speculative {
		return "Speculative plan"
	} else if order.Preview {
		return verb + " (preview)"
	}
	return verb
}

// OrderTitle says what an order does to which stack.
func OrderTitle(order *orders.Order) string {
	if orders.TraitsOf(order.Operation).LeavesTemplateAlone() && !order.ReadOnly() || order.Speculative {
		return OrderVerb(order) + " of " + order.Stack
	}
	return OrderVerb(order) + " " + order.Stack
}
