// Package schedules orders operations on stacks at set times, once for each, however many servers there are.
package schedules

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"
	_ "time/tzdata" // a small container has no time zones of its own

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/schedules/crontimes"
	"cmpd/internal/stacks"
	"cmpd/internal/users"
)

// Label is the key of the label by which a stack names its schedule.
const Label = "schedule"

// Schedule is operations that are ordered at set times, on the stacks that it selects.
type Schedule struct {
	defs.Header
	RunAs    string        `json:"run_as" doc:"The user who orders. It reaches only the stacks that they may operate."`
	TimeZone string        `json:"time_zone,omitempty" doc:"Such as Europe/Berlin. The default is UTC."`
	Labels   stacks.Labels `json:"labels,omitempty" doc:"With items, groups and stacks: all that are given must hold. A stack whose label schedule names it is selected too."`
	Items    []string      `json:"items,omitempty"`
	Groups   []string      `json:"groups,omitempty"`
	Stacks   []string      `json:"stacks,omitempty" doc:"By name."`
	Actions  []Action      `json:"actions"`
	Disabled bool          `json:"disabled,omitempty"`
}

// Action is one operation of a schedule.
type Action struct {
	Cron       string         `json:"cron" doc:"Minute, hour, day, month and weekday, such as 0 19 * * 1-5."`
	Operation  string         `json:"operation"`
	Parameters map[string]any `json:"parameters,omitempty" doc:"They are shown as they are, so they are no place for secrets."`
}

// Needs are what schedules work with.
type Needs struct {
	Pool    *pgxpool.Pool
	Orders  *orders.Service
	Catalog *catalog.Service
	Users   *users.Service
}

// Service keeps to the schedules.
type Service struct {
	Needs
	Schedules defs.Table[*Schedule]
}

// New registers the kind Schedule.
func New(store *defs.Store, needs Needs) *Service {
	s := &Service{Needs: needs}
	s.Schedules = defs.Register(store, defs.Kind[*Schedule]{
		Name: "Schedule", Plural: "schedules", Stored: startCounting, Check: s.check, Deleted: deleteMark,
	})
	return s
}

// startCounting has a new or changed schedule act only on what is due from now on.
func startCounting(ctx context.Context, c *defs.Checker, schedule *Schedule) error {
	if previous, ok := c.Previous.(*Schedule); ok && reflect.DeepEqual(previous, schedule) {
		return nil
	}
	return setMark(ctx, c.DB, schedule.Name)
}

func (s *Service) check(ctx context.Context, c *defs.Checker, schedule *Schedule) error {
	if _, ok := s.Users.Users.Use(ctx, c, "run_as", schedule.RunAs); ok {
		if caller, err := s.Users.Caller(ctx, c.DB, schedule.RunAs); err != nil || !caller.Can(auth.PlaceOrders) {
			c.Warn("%s is disabled or has no role that may order, so the schedule will reach no stack", schedule.RunAs)
		}
	}
	if _, err := time.LoadLocation(schedule.TimeZone); err != nil || schedule.TimeZone == "Local" {
		c.Add("time_zone", "this is no time zone, such as Europe/Berlin or UTC")
	}
	schedule.Labels.Check(&c.Problems, "labels")
	s.Users.UseGroups(ctx, c, "groups", schedule.Groups)
	for i, item := range schedule.Items {
		s.Catalog.Items.Use(ctx, c, fmt.Sprintf("items[%d]", i), item)
	}
	if !schedule.hasSelector() {
		c.Warn("it has no labels, items, groups or stacks, so it selects only the stacks with the label %s=%s",
			Label, schedule.Name)
	}
	if len(schedule.Actions) == 0 || len(schedule.Actions) > 50 {
		c.Add("actions", "a schedule has 1 to 50 actions")
		return nil
	}
	known, err := s.Orders.OperationNames(ctx, c.DB)
	known = slices.DeleteFunc(append(known, blocks.CheckDrift), func(name string) bool {
		return !isBuiltIn(name) && !orders.IsFurther(name)
	})
	for i, action := range schedule.Actions {
		c.OneOf(fmt.Sprintf("actions[%d].operation", i), action.Operation, known...)
		if _, err := crontimes.Parse(action.Cron, time.UTC); err != nil {
			c.Add(fmt.Sprintf("actions[%d].cron", i), "%s", err)
		}
	}
	return err
}

// isBuiltIn reports whether an operation is one of cmpd's own that a schedule may order on any stack.
func isBuiltIn(operation string) bool {
	return slices.Contains([]string{blocks.UpdateStack, blocks.DeleteStack, blocks.CheckDrift}, operation)
}

func (s *Schedule) hasSelector() bool {
	return len(s.Labels)+len(s.Items)+len(s.Groups)+len(s.Stacks) > 0
}
