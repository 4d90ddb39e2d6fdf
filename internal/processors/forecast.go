package processors

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// Forecast says what CI a resource of a plan would become. It holds the mappings by type.
type Forecast map[string]*Mapping

// Forecaster reads today's mappings.
func (s *Service) Forecaster(ctx context.Context, db postgres.DB) (Forecast, error) {
	return s.mappingsByType(ctx, db)
}

func (f Forecast) mapping(resourceType string) *Mapping {
	if f[resourceType] == nil {
		return unmapped(driver.Resource{Type: resourceType})
	}
	return f[resourceType]
}

// Class gives the class of a type's CIs.
func (f Forecast) Class(resourceType string) string { return f.mapping(resourceType).Class }

// Amount gives a number among the attributes of a resource's CI: 1 for no attribute, and 0 for no resource, or for a
// number that it does not have. Known is false if the resource has something there that doesn't give a number yet.
func (f Forecast) Amount(resourceType string, resource any, attribute string) (amount float64, known bool) {
	attributes, exists := resource.(map[string]any)
	switch {
	case !exists:
		return 0, true
	case attribute == "":
		return 1, true
	}
	mapped := f.mapping(resourceType).Attributes[attribute]
	settled, _ := jsonval.Map(attributes, func(leaf any) any {
		if leaf == driver.KnownAfterApply {
			return seal.Mask // which no mapping takes
		}
		return leaf
	}).(map[string]any)
	text := jsonval.Text(pick(driver.Resource{Attributes: settled}, mapped.From))
	if replacement, ok := mapped.Values[text]; ok {
		text = replacement
	}
	// ParseFloat takes NaN too, which is above no limit.
	if amount, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(amount) && !math.IsInf(amount, 0) {
		return amount, true
	}
	return 0, !slices.ContainsFunc(choices(mapped.From), func(c choice) bool {
		first, _, _ := strings.Cut(c.path, ".")
		return at(settled, c.path) != nil || settled[first] == seal.Mask
	})
}
