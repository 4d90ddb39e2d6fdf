package servertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/driver/cloudformation"
	"cmpd/internal/driver/drivertest"
	"cmpd/internal/driver/terraform"
	"cmpd/internal/executor"
	"cmpd/internal/platform/fault"
)

// FakeFile is the file that makes a folder a template of the fake driver. drivertest says how it is written.
const FakeFile = drivertest.FakeEngine + ".yaml"

// SlowInFull lists the resources of the template slow.
const SlowInFull = `["thing.quick[0]","thing.quick[1]","thing.quick[2]","thing.slow"]`

// FakeTemplate writes a template of the fake driver into a new folder.
func FakeTemplate(t testing.TB, text string) string { return Write(t, FakeFile, text) }

// Says gives the second part of a fake template, whose output says is the text.
func Says(text string) string { return fmt.Sprintf("\n---\noutputs: {says: %q}\n", text) }

// UseCloud gives a server that is not started yet a cloud, and an empty disk for its runs.
func (s *Server) UseCloud(cloud *drivertest.Cloud) { s.Cloud, s.Executor = cloud, cloud.NewExecutor() }

// Hanging orders the template slow as a new stack. It returns once the quick resources are made, and the run waits at
// thing.slow for Cloud.Release.
func (s *Server) Hanging(stack string) Value {
	s.T.Helper()
	s.Item("slow")
	s.Cloud.Hold("thing.slow")
	order := s.Place("slow", stack, nil)
	s.AwaitHanging(order)
	return order
}

// AwaitHanging waits until an order's run has made thing.slow, and cmpd has heard that it has begun to.
func (s *Server) AwaitHanging(order Value) {
	s.T.Helper()
	s.AwaitLog(order, "thing.slow: create begun")
	Eventually(s.T, "thing.slow is made", func() bool {
		return slices.Contains(s.Cloud.Things(order.Text("stack")), "thing.slow")
	})
}

// Saved lists the addresses in the state that cmpd has stored for a stack of the fakes.
func (s *Server) Saved(stack string) []string {
	s.T.Helper()
	addresses := []string{}
	if reply := s.Send("GET /stacks/"+stack+"/state", nil); reply.Status == 200 {
		for _, resource := range Must(drivertest.Fake{}.Inspect([]byte(reply.Body))).Resources {
			addresses = append(addresses, resource.Address)
		}
	}
	slices.Sort(addresses)
	return addresses
}

// AwaitSaved waits until Saved has the address.
func (s *Server) AwaitSaved(stack, address string) {
	s.T.Helper()
	Eventually(s.T, "the saved state has "+address, func() bool { return slices.Contains(s.Saved(stack), address) })
}

func (s *Server) fakeDrivers(places executor.Places) driver.Set {
	shipped := terraform.Driver{ServicePoll: 40 * time.Millisecond}
	return driver.Set{
		inServiceOnly{readOnly{shipped}, shipped, shipped, shipped, shipped},
		drivertest.Fake{Cloud: s.Cloud, Executor: places.Worker, Pool: places.Pool},
		drivertest.FakeService{Cloud: s.Cloud},
		readOnly{cloudformation.Driver{}},
	}
}

// readOnly lets a real driver discover and describe templates, and run none.
type readOnly struct{ driver.Driver }

func (readOnly) Features() []driver.Feature { return nil }

func (readOnly) CheckEngine(context.Context, driver.Settings, *driver.Schema, string) error {
	return nil
}

func (readOnly) Prepare(context.Context, driver.Request) (driver.Job, error) {
	return nil, errNoRealEngine
}

var errNoRealEngine = errors.New("a server in a test's own process runs no real engine")

// inServiceOnly lets Terraform's driver also run what a test's own service carries out.
type inServiceOnly struct {
	readOnly
	driver.Delegator
	driver.Resumer
	driver.Finder
	driver.Locator
}

func (d inServiceOnly) Prepare(ctx context.Context, request driver.Request) (driver.Job, error) {
	if request.Place.IsService() {
		return d.Driver.Prepare(ctx, request)
	}
	return d.readOnly.Prepare(ctx, request)
}

func (d inServiceOnly) CheckQuery(problems *fault.Problems, settings driver.Settings) {
	d.Driver.(driver.Querier).CheckQuery(problems, settings)
}

func (inServiceOnly) Query(context.Context, driver.Query) (map[string]driver.Listed, error) {
	return nil, errNoRealEngine
}
