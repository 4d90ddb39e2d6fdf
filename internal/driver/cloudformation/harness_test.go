package cloudformation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/driver/cloudformation/cfntest"
	"cmpd/internal/format/filetree"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

var fast = Driver{Poll: 2 * time.Millisecond}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// equal compares a value with text, or with its JSON.
func equal(t *testing.T, got any, want string) {
	t.Helper()
	if text := jsonval.Text(got); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func contains(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text := fmt.Sprint(got); !strings.Contains(text, part) {
			t.Errorf("%q is not in: %s", part, text)
		}
	}
}

func waitFor(t *testing.T, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it did not happen")
		}
	}
}

// tree takes a name and a text for each file.
func tree(files ...string) *filetree.Tree {
	folder := fstest.MapFS{}
	for pair := range slices.Chunk(files, 2) {
		folder[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	return must(filetree.FromFS(folder))
}

type source struct {
	driver.Source
	files *filetree.Tree
}

func (s source) Files(context.Context) (*filetree.Tree, error) { return s.files, nil }

// rig is one stack of cmpd's, with what its orders would store.
type rig struct {
	*testing.T
	aws *cfntest.AWS
	// request is what each order starts from.
	request driver.Request

	mu       sync.Mutex
	state    []byte
	events   []driver.Event
	log      []string
	recorded driver.Run
	orders   int
	// outages is how many more calls the observer refuses.
	outages int
}

// newRig takes the text of main.yaml, and a name and a text for each other file.
func newRig(t *testing.T, main string, others ...string) *rig {
	t.Parallel()
	return rigOn(t, cfntest.Start(t), "stack-1", main, others...)
}

func rigOn(t *testing.T, aws *cfntest.AWS, id, main string, others ...string) *rig {
	r := &rig{T: t, aws: aws, request: driver.Request{StackID: id, StackName: "app", Step: "deploy", Env: aws.Env()}}
	r.publish(main, others...)
	return r
}

func (r *rig) publish(main string, others ...string) {
	files := tree(append(others, "main.yaml", main)...)
	r.request.Template = &driver.Template{Version: files.Digest(), Path: "main.yaml", Source: source{files: files}}
}

// values are an order's variables.
type values = map[string]any

func (r *rig) newRequest(variables values) driver.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.orders++
	request := r.request
	request.OrderID, request.State, request.Variables = fmt.Sprint("order-", r.orders), r.state, variables
	request.Redactor = &seal.Redactor{}
	request.Log = func(line string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.log = append(r.log, line)
	}
	return request
}

func (r *rig) job(variables values) driver.Job {
	return must(fast.Prepare(r.Context(), r.newRequest(variables)))
}

func (r *rig) destroyJob() driver.Job {
	request := r.newRequest(nil)
	request.Destroy = true
	return must(fast.Prepare(r.Context(), request))
}

func (r *rig) plan(variables values) *driver.Plan { return must(r.job(variables).Plan(r.Context(), r)) }

func (r *rig) run(ctx context.Context, job driver.Job, plan *driver.Plan) error {
	r.mu.Lock()
	r.events, r.log, r.recorded = nil, nil, driver.Run{Handle: must(job.Record(plan)).Handle}
	r.mu.Unlock()
	return job.Apply(ctx, plan, r)
}

func (r *rig) apply(variables values) error { return r.run(r.Context(), r.job(variables), nil) }
func (r *rig) destroy() error               { return r.run(r.Context(), r.destroyJob(), nil) }

func (r *rig) resume(ctx context.Context) error {
	return fast.Resume(ctx, r.newRequest(nil), r.recorded, r)
}

// interrupt ends a run's context, with a cause, once the run has told of the resource that it is held at.
func (r *rig) interrupt(job driver.Job, logicalID string, cause error) error {
	r.aws.Hold(logicalID)
	ctx, cancel := context.WithCancelCause(r.Context())
	done := make(chan error)
	r.mu.Lock()
	r.log = nil
	r.mu.Unlock()
	go func() { done <- r.run(ctx, job, nil) }()
	waitFor(r.T, func() bool { return r.aws.IsHolding(logicalID) && strings.Contains(r.logText(), logicalID+": ") })
	cancel(cause)
	return <-done
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatalf("%s\n%s", err, r.logText())
	}
}

func (r *rig) isAway() bool {
	r.outages--
	return r.outages >= 0
}

func (r *rig) State(_ context.Context, state []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.isAway() {
		return errors.New("the database is away")
	}
	if old, serial := must(fast.Inspect(r.state)).Serial, must(fast.Inspect(state)).Serial; serial <= old {
		r.Errorf("the serial went from %d to %d", old, serial)
	}
	r.state = state
	return nil
}

func (r *rig) Events(_ context.Context, events []driver.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.isAway() {
		return errors.New("the database is away")
	}
	for _, event := range events {
		r.events, r.recorded.Position = append(r.events, event), cmp.Or(event.Position, r.recorded.Position)
		if event.Text != "" {
			r.log = append(r.log, event.Text)
		}
	}
	return nil
}

func (r *rig) logText() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.log, "\n")
}

// phase lists the last run's events of one phase, as "action address".
func (r *rig) phase(phase driver.Phase) string {
	var found []string
	for _, event := range r.events {
		if event.Phase == phase {
			found = append(found, string(event.Action)+" "+event.Address)
		}
	}
	return strings.Join(found, ", ")
}

func (r *rig) snapshot() *driver.Snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	return must(fast.Inspect(r.state))
}

// addresses lists the snapshot's resources, with a star after one that is retained.
func (r *rig) addresses() string {
	var all []string
	for _, resource := range r.snapshot().Resources {
		if resource.Retained {
			resource.Address += "*"
		}
		all = append(all, resource.Address)
	}
	return strings.Join(all, " ")
}

func (r *rig) resource(address string) driver.Resource {
	r.Helper()
	for _, resource := range r.snapshot().Resources {
		if resource.Address == address {
			return resource
		}
	}
	r.Fatalf("there is no %s among %s", address, r.addresses())
	return driver.Resource{}
}

// statuses lists those of the AWS stacks.
func (r *rig) statuses() string {
	return strings.Join(slices.Sorted(maps.Values(r.aws.Stacks())), " ")
}

func (r *rig) awsName() string { return must(parseState(r.state)).Name }

func actions(changes []driver.Change) string {
	var all []string
	for _, change := range changes {
		all = append(all, string(change.Action)+" "+change.Address)
	}
	return strings.Join(all, ", ")
}

// queues has an update in place, a replacement, a condition and a dependency.
const queues = `
Parameters:
  Name: {Type: String, Default: jobs}
  Delay: {Type: Number, Default: 0}
  Alerts: {Type: String, Default: "off"}
Conditions:
  WithAlerts: !Equals [!Ref Alerts, "on"]
Resources:
  Dead:
    Type: AWS::SQS::Queue
    Properties: {DelaySeconds: !Ref Delay}
  Jobs:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Ref Name
      DelaySeconds: !Ref Delay
      RedrivePolicy: {deadLetterTargetArn: !GetAtt Dead.Arn}
      Tags: [{Key: team, Value: !Sub "${Name}-team"}]
  Topic:
    Type: AWS::SNS::Topic
    Condition: WithAlerts
Outputs:
  Url: {Value: !Ref Jobs}
  Other: {Value: !GetAtt Dead.Unheard}
`

const parent = `
Parameters:
  Cidr: {Type: String, Default: 10.0.0.0/16}
  Token: {Type: String, NoEcho: true, Default: canary-token-1}
Resources:
  Net:
    Type: AWS::CloudFormation::Stack
    Properties:
      TemplateURL: parts/net.yaml
      Parameters: {Range: !Ref Cidr, Note: !Ref Token}
  Subnet:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: !GetAtt Net.Outputs.Id, CidrBlock: !Select [1, !Cidr [!Ref Cidr, 2, 8]]}
Outputs:
  Leak: {Value: !GetAtt Net.Outputs.Note}
`

const network = `
Parameters:
  Range: {Type: String}
  Note: {Type: String}
Resources:
  Vpc:
    Type: AWS::EC2::VPC
    Properties: {CidrBlock: !Ref Range, Tags: [{Key: note, Value: !Ref Note}]}
  Zlogs:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
Outputs:
  Id: {Value: !Ref Vpc}
  Note: {Value: !Ref Note}
`

func newNestedRig(t *testing.T) *rig {
	r := newRig(t, parent, "parts/net.yaml", network)
	r.request.Bucket = "artifacts"
	return r
}
