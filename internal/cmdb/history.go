package cmdb

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

// Event is one change in a CI's history.
type Event struct {
	Number      int64             `json:"number"`
	At          time.Time         `json:"at"`
	Action      Action            `json:"action" enum:"created,updated,retired,deleted"`
	Actor       string            `json:"actor" doc:"The user who made the change, or the order's requester."`
	OrderID     string            `json:"order_id,omitempty"`
	OrderNumber int64             `json:"order_number,omitempty"`
	Changes     json.RawMessage   `json:"changes" doc:"By column, each with from and to."`
	Names       map[string]string `json:"names,omitempty" db:"-" doc:"The present name of each CI and stack whose id is in changes."`
}

// History lists the changes of a CI, newest first, but for those of orders that the caller may not see.
// For one who sees everything, it outlives the CI.
func (s *Service) History(
	ctx context.Context, caller auth.Caller, id string, page postgres.Page,
) (postgres.List[Event], error) {
	list, err := s.visibleEvents(ctx, caller, id, page)
	if err != nil {
		return list, err
	}
	return list, s.addNames(ctx, list.Items)
}

// addNames takes events from which the ids of what the caller may not see are gone.
func (s *Service) addNames(ctx context.Context, events []Event) error {
	ids := make([][]string, len(events))
	for i, event := range events {
		var changes map[string]Difference
		if err := jsonval.Unmarshal(event.Changes, &changes); err != nil {
			return err
		}
		for _, difference := range changes {
			ids[i] = append(ids[i], jsonval.Text(difference.From), jsonval.Text(difference.To))
		}
		ids[i] = slices.DeleteFunc(ids[i], func(value string) bool { return !postgres.IsID(value) })
	}
	names, err := selectNames(ctx, s.pool, slices.Concat(ids...))
	for i := range events {
		events[i].Names = maps.Clone(names)
		maps.DeleteFunc(events[i].Names, func(id, _ string) bool { return !slices.Contains(ids[i], id) })
	}
	return err
}

func (s *Service) visibleEvents(
	ctx context.Context, caller auth.Caller, id string, page postgres.Page,
) (list postgres.List[Event], err error) {
	if caller.SeesEveryStack() {
		list, err = listEvents(ctx, s.pool, &visibility{everything: true}, id, page)
		if err != nil || len(list.Items) > 0 {
			return list, err
		}
		_, err = Get(ctx, s.pool, id) // tells a CI with no history from none
		return list, err
	}
	_, v, err := s.read(ctx, caller, id)
	if err != nil {
		return list, err
	}
	if list, err = listEvents(ctx, s.pool, v, id, page); err != nil {
		return list, err
	}
	err = s.hideInEvents(ctx, v, id, list.Items)
	return list, err
}

// hideInEvents has each id of what the caller may not see read as no value.
func (s *Service) hideInEvents(ctx context.Context, v *visibility, id string, events []Event) error {
	changes := make([]map[string]Difference, len(events))
	var values []any
	for i, event := range events {
		if err := jsonval.Unmarshal(event.Changes, &changes[i]); err != nil {
			return err
		}
		for _, difference := range changes[i] {
			values = append(values, difference.From, difference.To)
		}
	}
	hidden, err := s.hiddenIDs(ctx, s.pool, v, []string{id}, values)
	if err != nil {
		return err
	}
	for i := range events {
		for name, difference := range changes[i] {
			for _, value := range []*any{&difference.From, &difference.To} {
				if id, _ := (*value).(string); hidden[id] {
					*value = nil
				}
			}
			changes[i][name] = difference
			if difference.From == nil && difference.To == nil {
				delete(changes[i], name)
			}
		}
		events[i].Changes = json.RawMessage(jsonval.Text(changes[i]))
	}
	return nil
}
