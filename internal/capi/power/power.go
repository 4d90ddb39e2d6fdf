// Package power has the methods that stop and start a stack's EC2 instances and RDS databases. They find those among
// the stack's CIs, so they need nothing of its template or its engine.
package power

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/capi"
	"cmpd/internal/capi/deploy"
	"cmpd/internal/cmdb"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/awsapi"
	"cmpd/internal/platform/seal"
)

// Switch turns machines off and on.
type Switch struct {
	Pool *pgxpool.Pool
	CMDB *cmdb.Service
}

// goal is what a method does: its name, and the state that its CIs then have.
type goal struct{ verb, state string }

var (
	stop  = goal{"Stop", "off"}
	start = goal{"Start", "on"}
)

// Methods gives Stop and Start.
func (s Switch) Methods() (methods []capi.Method) {
	for _, g := range []goal{stop, start} {
		methods = append(methods, capi.Method{
			Key:        capi.Key{Provider: "AWS", Interface: "Power Interface", Method: g.verb, Version: "1.0"},
			Parameters: []capi.Parameter{},
			Run:        func(ctx context.Context, call capi.Call) (any, error) { return s.run(ctx, call, g) },
		})
	}
	return methods
}

// machine is one CI that can be switched, with the way to it.
type machine struct {
	*cmdb.CI
	kind  *kind
	id    string
	route awsapi.Route
	key   aws.CredentialsProvider
}

// run goes on past a machine that fails. Databases start first and stop last, since instances may need them.
func (s Switch) run(ctx context.Context, call capi.Call, g goal) (any, error) {
	kinds := []*kind{instances, databases}
	if g == start {
		kinds = []*kind{databases, instances}
	}
	var failures []error
	switched := []any{}
	for _, k := range kinds {
		cis, err := cmdb.OfTypes(ctx, s.Pool, call.Ledger.Subject().StackID, k.resourceTypes)
		if err != nil {
			return nil, err
		}
		results := make([]error, len(cis))
		var running sync.WaitGroup
		for i, ci := range cis {
			running.Go(func() { results[i] = machineOf(call, k, ci).bringTo(ctx, g) })
		}
		running.Wait()
		for i, ci := range cis {
			if results[i] == nil {
				results[i] = s.record(ctx, call, ci, g)
			}
			if results[i] != nil {
				failures = append(failures, fmt.Errorf("%s: %w", ci.Address, results[i]))
				continue
			}
			call.Log(fmt.Sprintf("%s is %s.", ci.Address, g.state))
			switched = append(switched, ci.ID)
		}
	}
	if len(switched)+len(failures) == 0 {
		call.Log("The stack has no EC2 instance and no RDS database.")
	}
	return map[string]any{"cis": switched}, errors.Join(failures...)
}

func (s Switch) record(ctx context.Context, call capi.Call, ci *cmdb.CI, g goal) error {
	ctx = context.WithoutCancel(ctx)
	return pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		if err := call.Ledger.Fence(ctx, tx); err != nil {
			return err
		}
		return s.CMDB.SetState(ctx, tx, ci.ID, g.state, call.Ledger.Subject().OrderID)
	})
}

// machineOf signs in as the order's account does, in the region that the CI's ARN names.
func machineOf(call capi.Call, k *kind, ci *cmdb.CI) machine {
	env := map[string]string{}
	ofAccount, _ := jsonval.At(call.OrderParameters, deploy.ProviderParameters+".env").(map[string]any)
	for name, value := range ofAccount {
		env[name] = jsonval.Text(seal.Reveal(value))
	}
	named, _ := arn.Parse(jsonval.Text(ci.Attributes["arn"])) // without one, it is in the order's own region
	m := machine{CI: ci, kind: k, id: ci.ObjectID, route: awsapi.NewRoute(cmp.Or(named.Region, env["AWS_REGION"]), env)}
	m.route.Relay = call.Intent.Relay
	m.key = m.route.Keys(call.Intent.SecretFiles)
	return m
}

const longestPause = 15 * time.Second

// bringTo waits out a change that is under way, asks for its own, and waits for that. The order's timeout ends it.
func (m machine) bringTo(ctx context.Context, g goal) error {
	asked := false
	for pause := 200 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		status, err := m.kind.status(ctx, m)
		if err == nil && !asked && m.kind.states[status] != "" && m.kind.states[status] != g.state {
			_, err = m.route.Query(ctx, m.key, m.kind.service, g.verb+m.kind.noun, m.kind.naming(m.id))
			asked = err == nil
		}
		switch code, message := awsapi.Refusal(err); {
		case code == "RequestLimitExceeded" || code == "Throttling":
		case code != "":
			return fmt.Errorf("%s: %s", code, message)
		case err != nil:
			return err
		case m.kind.states[status] == g.state:
			return nil
		case m.kind.isBroken(status):
			return fmt.Errorf("its status is %q", status)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
