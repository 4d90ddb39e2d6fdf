package catalog

import (
	"context"
	"fmt"
	"slices"

	"cmpd/internal/driver"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/templates"
)

func (s *Service) usable(
	ctx context.Context, db postgres.DB, item *Item, pin string,
) (found templates.Template, trouble string, err error) {
	return s.templates.Usable(ctx, db, item.ConfigProvider, item.Template, pin, item.Engine)
}

// template reads a version of an item's template; the newest that is good if pin is empty.
func (s *Service) template(ctx context.Context, db postgres.DB, item *Item, pin string) (*driver.Template, error) {
	found, _, err := s.usable(ctx, db, item, pin)
	if err != nil {
		return nil, err
	}
	return s.templates.ReadFound(ctx, db, found, item.Engine)
}

// CurrentTemplate reads the version that an order of the item gets.
func (s *Service) CurrentTemplate(ctx context.Context, db postgres.DB, item *Item) (*driver.Template, error) {
	return s.template(ctx, db, item, item.TemplateVersion)
}

func (s *Service) itemsInTrouble(
	ctx context.Context, db postgres.DB, provider string, only ...string,
) (warnings []string, err error) {
	items, err := s.Items.List(ctx, db)
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		if item.ConfigProvider != provider || only != nil && !slices.Contains(only, item.Name) {
			continue
		}
		found, trouble, err := s.usable(ctx, db, item, item.TemplateVersion)
		if err != nil && fault.CodeOf(err) != fault.NotFound {
			return nil, err
		}
		outcome := fmt.Sprintf("stays on its last good version, %.19s", found.Version)
		if err != nil || found.Error != "" {
			outcome = "can't be ordered"
		}
		if trouble != "" {
			warnings = append(warnings,
				fmt.Sprintf("the item %s %s, since its template %s %s", item.Name, outcome, item.Template, trouble))
		}
	}
	return warnings, nil
}

// Release is the template version that an item has now.
type Release struct {
	Item, ConfigProvider, Path, Version string
}

// Releases gives those of the items whose names are wanted. An item whose template is gone is left out.
func (s *Service) Releases(
	ctx context.Context, db postgres.DB, wanted func(item string) bool,
) (releases []Release, err error) {
	items, err := s.Items.List(ctx, db)
	for _, item := range items {
		if !wanted(item.Name) {
			continue
		}
		found, _, err := s.usable(ctx, db, item, item.TemplateVersion)
		if err == nil {
			releases = append(releases, Release{item.Name, item.ConfigProvider, item.Template, found.Version})
		} else if fault.CodeOf(err) != fault.NotFound {
			return nil, err
		}
	}
	return releases, err
}

// KeepWarm parses each item's template ahead of its first request, at the start and after each
// discovery, until ctx ends. Parsing a large module takes longer than all else that a form does.
func (s *Service) KeepWarm(ctx context.Context, db postgres.DB, hub *postgres.Hub) {
	discovered, stop := hub.Watch(templates.Discovered)
	defer stop()
	for {
		items, _ := s.Items.List(ctx, db)
		for _, item := range items {
			_, _ = s.template(ctx, db, item, item.TemplateVersion) // a request reports what is wrong with it
		}
		select {
		case <-ctx.Done():
			return
		case <-discovered:
		}
	}
}
