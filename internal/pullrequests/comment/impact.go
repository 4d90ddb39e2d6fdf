package comment

import (
	"fmt"

	"cmpd/internal/orders"
)

// mostAffected are listed.
const mostAffected = 30

// impactOverview is for the summary; empty if nothing is affected.
func impactOverview(order *orders.Order) string {
	switch {
	case order.ImpactCount() == 0:
		return ""
	case order.ImpactTruncated:
		return fmt.Sprintf("; **affected elsewhere: at least %d**", order.ImpactCount())
	}
	return fmt.Sprintf("; **affected elsewhere: %d**", order.ImpactCount())
}

func impactLines(order *orders.Order) []line {
	lines := textLines("#", order.ImpactSummary())
	listed := order.Impact[:min(len(order.Impact), mostAffected)]
	for _, affected := range listed {
		lines = append(lines, newLine("#  ", affected.Lost()+": "+affected.String()))
	}
	if more := order.ImpactCount() - len(listed); more > 0 {
		lines = append(lines, newLine("#  ", fmt.Sprintf("Not listed here: %d", more)))
	}
	return lines
}
