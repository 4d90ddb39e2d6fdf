package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"cmpd/internal/executor/ssh/sshtest"
	"cmpd/internal/platform/postgres/pgtest"
	. "cmpd/internal/server/servertest"
)

// The kinds of fault.
const (
	diskLost       = "worker killed, disk lost"
	workerKilled   = "worker killed, disk kept"
	engineKilled   = "engine killed"
	databaseKilled = "database killed"
	agentKilled    = "agent killed"
	networkCut     = "agent's network cut"
	sshDropped     = "SSH connection dropped"
)

var faultKinds = []string{diskLost, workerKilled, engineKilled, databaseKilled, agentKilled, networkCut, sshDropped}

func isOnNode(kind string) bool {
	return kind == agentKilled || kind == networkCut || kind == sshDropped
}

// When a killed worker or agent comes back, or a cut network.
const (
	atOnce       = "at once"
	beforeSettle = "once its order has ended"
	afterRetry   = "after the retry"
)

var comebacks = []string{atOnce, beforeSettle, afterRetry}

// networkAddresses are those of testdata/faults/network, each after those that it depends on.
var networkAddresses = []string{
	"aws_vpc.main", "aws_internet_gateway.main", "aws_security_group.main", "aws_subnet.first", "aws_route_table.main",
	"aws_subnet.second",
}

// plannedFault is what a seed decides of one round.
type plannedFault struct {
	name, kind, engine string
	// The fault comes this long after the cloud got so many requests to create; with none, after the engine's start.
	creates int64
	delay   time.Duration
	// back is when a killed worker starts again, and outage how long the database, or a network that comes back at once, stays down.
	back   string
	outage time.Duration
}

func planFault(seed uint64, n int) plannedFault {
	random := rand.New(rand.NewPCG(seed, uint64(n)))
	upTo := func(milliseconds int) time.Duration {
		return time.Duration(random.IntN(milliseconds)) * time.Millisecond
	}
	// The later the create, the sooner after it the apply is over.
	creates := 1 + random.IntN(len(networkAddresses))
	delay := upTo(min(700, 120*(len(networkAddresses)+1-creates)))
	f := plannedFault{
		name: fmt.Sprintf("fault-%d", n+1), kind: faultKinds[n%len(faultKinds)], engine: "terraform",
		creates: int64(creates), delay: delay, back: comebacks[random.IntN(len(comebacks))], outage: upTo(4000),
	}
	if random.IntN(10) < 3 {
		f.engine = "tofu"
	}
	if random.IntN(10) == 0 {
		f.creates, f.delay = 0, upTo(3000)
	}
	return f
}

// tally is what rounds have shown.
type tally struct {
	faults, onTofu, whileMaking, imported, absent int
	lost, twice, stuck                            int
	// slowest is the longest that an order still ran after its worker's death.
	slowest time.Duration
}

func (sum *tally) add(t tally) {
	*sum = tally{
		sum.faults + t.faults, sum.onTofu + t.onTofu, sum.whileMaking + t.whileMaking, sum.imported + t.imported,
		sum.absent + t.absent,
		sum.lost + t.lost, sum.twice + t.twice, sum.stuck + t.stuck, max(sum.slowest, t.slowest),
	}
}

func report(seed uint64, byKind map[string]*tally) string {
	var out strings.Builder
	fmt.Fprintf(&out, "seed %d\n%-26s %6s %7s %12s %8s %6s %4s %10s %5s %s\n", seed,
		"fault", "faults", "on tofu", "while making", "imported", "absent", "lost", "made twice", "stuck",
		"slowest to interrupted")
	row := func(name string, t *tally) {
		fmt.Fprintf(&out, "%-26s %6d %7d %12d %8d %6d %4d %10d %5d %.1f s\n",
			name, t.faults, t.onTofu, t.whileMaking, t.imported, t.absent, t.lost, t.twice, t.stuck,
			t.slowest.Seconds())
	}
	all := &tally{}
	for _, kind := range faultKinds {
		row(kind, byKind[kind])
		all.add(*byKind[kind])
	}
	row("all", all)
	return out.String()
}

// TestPeerNoFaultLosesAResourceOnAWS is what scripts/fault-test runs. Left to itself, it has one fault of each
// kind, by a seed that strikes while resources are being made, and calls for few imports.
func TestPeerNoFaultLosesAResourceOnAWS(t *testing.T) {
	t.Parallel()
	faults := Must(strconv.Atoi(cmp.Or(os.Getenv("CMPD_TEST_FAULTS"), fmt.Sprint(len(faultKinds)))))
	seed := Must(strconv.ParseUint(cmp.Or(os.Getenv("CMPD_TEST_SEED"), "227638"), 10, 64))
	m := startMoto(t)
	direct, caches := m.direct, fillCaches(t, m)
	byKind := map[string]*tally{}
	for _, kind := range faultKinds {
		byKind[kind] = &tally{}
	}
	rounds := make(chan plannedFault, faults)
	for n := range faults {
		rounds <- planFault(seed, n)
	}
	close(rounds)

	// Much of a round is waiting for a lock to expire, so several rigs take rounds side by side.
	var lanes sync.WaitGroup
	var counting sync.Mutex
	for n := range min(3, faults) {
		lanes.Go(func() {
			t.Run(fmt.Sprint("rig ", n+1), func(t *testing.T) {
				l := startLane(t, direct, caches)
				for f := range rounds {
					counted := l.play(t, f)
					counting.Lock()
					byKind[f.kind].add(counted)
					counting.Unlock()
				}
			})
		})
	}
	lanes.Wait()
	// Without tags they would be in no round's count. All else lives in a VPC.
	cloud := newSlowCloud(t, direct)
	if left := slices.Concat(cloud.describe("Vpcs"), cloud.describe("InternetGateways")); len(left) != 1 {
		t.Errorf("moto should have only its default VPC, and has %v", left)
	}
	t.Log(report(seed, byKind))
}

var bothEngines = []string{"terraform", "tofu"}

func withAWS(t *testing.T) []string {
	return []string{"--provider-dir", tool(t, "aws/plugins"), "--engine-dir", tool(t, "tofu/bin")}
}

// publishNetwork makes an item for each engine, of that name.
func publishNetwork(s *Server, m *moto) {
	useMoto(s, m)
	for _, engine := range bothEngines {
		s.Publish(engine, Must(filepath.Abs("testdata/faults/network")), "engine: "+engine)
	}
}

func placeNetwork(s *Server, engine, stack string) Value {
	s.T.Helper()
	return s.Expect(202, "POST /orders",
		Object{"item": engine, "stack": stack, "location": "us-east-1", "parameters": Object{"stack": stack}}).Value
}

// fillCaches gives a data folder in which the template is prepared for both engines.
func fillCaches(t *testing.T, m *moto) string {
	s := startOnline(t, append(withAWS(t), "--offline")...)
	defer s.Stop()
	storeAWSProvider(s)
	publishNetwork(s, m)
	for _, engine := range bothEngines {
		order := placeNetwork(s, engine, engine)
		Eventually(t, "the template is prepared", func() bool { return killEngine(s, order) })
		s.Await(order, "failed")
	}
	return s.DataDir()
}

// lane is a rig with a database of its own, and its way to the cloud.
type lane struct {
	*rig
	cloud  *slowCloud
	caches string
	// links has the network of each of its workers that is an agent.
	links map[*Server]*Link
	host  *sshtest.Host
}

func startLane(t *testing.T, motoURL, caches string) *lane {
	database := pgtest.Own(t)
	host := startHost(t, "CMPD_PROVIDER_DIR="+tool(t, "aws/plugins"), "CMPD_ENGINE_DIR="+tool(t, "tofu/bin"))
	l := &lane{newRig(t, database.URL(), 2, withAWS(t)...), newSlowCloud(t, motoURL), caches, map[*Server]*Link{}, host}
	l.database = database
	for _, s := range append(l.workers, l.Server) {
		s.Args = append(s.Args, "--agent-timeout", "20s")
	}
	l.Launch()
	publishNetwork(l.Server, l.cloud.moto)
	l.Apply("{kind: AgentPool, name: dc}")
	for range 2 {
		link := l.NewLink()
		agent := l.AgentProcess(link.URL, l.PoolToken("dc"), withAWS(t)...)
		l.workers, l.links[agent] = append(l.workers, agent), link
	}
	for _, w := range l.workers {
		l.newDisk(w)
	}
	return l
}

// sendRunsFor sends the account's runs to where a kind of fault strikes.
func (l *lane) sendRunsFor(kind string) {
	account := l.Get("/service-accounts/dev").Any.(Object)
	account["agent_pool"] = ""
	if kind == agentKilled || kind == networkCut {
		account["agent_pool"] = "dc"
	}
	l.Apply(ValueOf(account).String())
	for _, engine := range bothEngines {
		if kind == sshDropped {
			runOnHost(l.Server, engine, l.host)
		} else {
			l.Apply("{kind: ConfigProvider, name: " + engine + "}")
		}
	}
}

// mendAll mends each network and starts all that is down. It returns once every run has been handed in.
func (l *lane) mendAll() {
	for _, link := range l.links {
		link.Mend()
	}
	l.host.Mend()
	l.revive()
	Eventually(l.T, "every run is collected", func() bool {
		return l.Column(`SELECT order_id::text FROM runs JOIN orders ON id = order_id
			WHERE sealed_place IS NOT NULL AND finished_at IS NOT NULL`) == ""
	})
}

// newDisk gives a worker an empty data folder, but for caches that all share: they hold nothing of any order.
func (l *lane) newDisk(w *Server) {
	// An orphaned engine may still be writing.
	Eventually(l.T, "the disk is gone", func() bool { return os.RemoveAll(w.DataDir()) == nil })
	for _, name := range []string{"providers", "prepared"} {
		if err := cmp.Or(os.MkdirAll(w.DataDir(), 0o700),
			os.Symlink(filepath.Join(l.caches, name), filepath.Join(w.DataDir(), name))); err != nil {
			l.T.Fatal(err)
		}
	}
}

// round is one order, one fault, and all that an operator does after it.
type round struct {
	*lane
	plannedFault
	tally
	lostIDs map[string]bool
}

func (l *lane) play(t *testing.T, f plannedFault) tally {
	r := &round{lane: l, plannedFault: f, tally: tally{faults: 1, stuck: 1}, lostIDs: map[string]bool{}}
	if f.engine == "tofu" {
		r.onTofu = 1
	}
	l.mendAll()
	l.sendRunsFor(f.kind)
	t.Run(f.name, func(sub *testing.T) {
		l.T = sub
		defer func() { l.T = t }()
		defer func() { sub.Logf("%+v: %+v", f, r.tally) }()
		r.run()
		r.stuck = 0
	})
	return r.tally
}

var creationComplete = regexp.MustCompile(`(\S+): Creation complete after \S+ \[id=(\S+)\]`)

func (r *round) run() {
	r.cloud.creates.Store(0)
	stack := r.name
	order := r.strike(placeNetwork(r.Server, r.engine, stack))
	r.compare("after the fault")
	finished := creationComplete.FindAllStringSubmatch(r.OrderLog(order), -1)
	r.settleAll()
	if order.Text("status") != "succeeded" {
		r.Retry(order, "succeeded")
	}
	r.mendAll()
	Equal(r.T, r.Listed(stack), "{}")

	made := r.compare("after the retry")
	for _, address := range networkAddresses {
		replaced := slices.ContainsFunc(finished,
			func(match []string) bool { return match[1] == address && !slices.Contains(made[address], match[2]) })
		if len(made[address]) > 1 || replaced {
			r.twice++
		}
		if len(made[address]) != 1 || replaced {
			r.T.Errorf("moto has %v at %s; the first order finished %q", made[address], address, finished)
		}
	}
	r.Destroy(stack)
	Equal(r.T, r.compare("after the destroy"), "{}")
	Equal(r.T, r.Listed(stack), "{}")
}

// strike deals the fault, and gives the order once it has ended.
func (r *round) strike(order Value) Value {
	var worker *Server
	folder := filepath.Join(r.host.DataDir(), "work", order.Text("stack_id"))
	Eventually(r.T, "the moment has come", func() bool {
		if worker = r.workerOf(order); worker != nil {
			folder = workFolder(worker, order)
		}
		return Exists(folder) && r.cloud.creates.Load() >= r.creates && (r.creates > 0 || len(enginesIn(folder)) > 0)
	})
	time.Sleep(r.delay)
	if len(enginesIn(folder)) == 0 {
		r.T.Log("the fault comes after the engine's end")
	} else if r.cloud.creates.Load() > 0 {
		r.whileMaking = 1
	}
	struck := time.Now()
	switch r.kind {
	case engineKilled:
		killEngine(worker, order)
	case databaseKilled:
		r.restartDatabase(r.outage)
		return r.Await(order, "succeeded")
	case networkCut, sshDropped:
		if r.kind == sshDropped {
			r.host.Cut()
		} else {
			r.links[worker].Cut()
		}
		if r.back == atOnce {
			time.Sleep(r.outage)
			r.mendAll()
			return r.Await(order, "succeeded")
		}
	default:
		_ = worker.Signal(syscall.SIGKILL)
	}
	running := processesIn(folder)
	if r.kind == diskLost {
		r.newDisk(worker)
	}
	if r.back == atOnce {
		r.mendAll()
	}
	order = r.Get("/orders/" + order.Text("id") + "?wait=3m")
	switch status := order.Text("status"); {
	case status == "interrupted":
		r.slowest = time.Since(struck)
	case status != "succeeded" && (status != "failed" || r.kind != engineKilled):
		r.T.Fatalf("the order is %s: %s", status, order.Text("error"))
	}
	if isOnNode(r.kind) {
		r.awaitHandIn(order)
	}
	allEnded(r.T, order, running)
	if r.back == beforeSettle {
		r.mendAll()
	}
	return order
}

// awaitHandIn brings a node back, and waits for its run. A retry that comes first must not start without that.
func (r *round) awaitHandIn(order Value) {
	if r.back == afterRetry && r.Stack(r.name).Text("awaited_order") != "" && len(r.Listed(r.name)) == 0 {
		retry := r.Expect(202, "POST /orders/"+order.Text("id")+"/retry?wait=3s", nil)
		Equal(r.T, retry.At("status"), "queued")
		r.CLI("cancel", retry.Text("id"))
	}
	r.mendAll()
}

// made gives the ids that moto has at each address of the round's stack.
func (r *round) made() map[string][]string {
	ids := map[string][]string{}
	for _, resource := range r.cloud.inventory() {
		if resource.stack == r.name {
			ids[resource.address] = append(ids[resource.address], resource.id)
		}
	}
	return ids
}

// compare holds moto's inventory against the state and the CMDB, and gives it.
func (r *round) compare(when string) map[string][]string {
	stack := r.name
	made, state, listed, cis := r.made(), inState(r.Server, stack), r.Listed(stack), map[string]string{}
	for _, ci := range r.Get("/cis?stack=" + stack).List("items") {
		cis[ci.Text("address")] = ci.Text("object_id")
	}
	if !maps.Equal(state, cis) {
		r.T.Errorf("%s, the state has %v, and the CMDB %v", when, state, cis)
	}
	for address, ids := range made {
		for _, id := range ids {
			if (state[address] != id || cis[address] != id) && listed[address] == "" && !r.lostIDs[id] {
				r.lostIDs[id] = true
				r.lost++
				r.T.Errorf("%s, %s (%s) is neither tracked nor listed", when, address, id)
			}
		}
	}
	for address, id := range state {
		if !slices.Contains(made[address], id) {
			r.T.Errorf("%s, the state has %s (%s), and moto has not", when, address, id)
		}
	}
	return made
}

// settleAll looks each listed resource up in the cloud, as an operator would.
func (r *round) settleAll() {
	stack := r.name
	made, listed := r.made(), r.Listed(stack)
	for _, address := range networkAddresses {
		switch ids := made[address]; {
		case listed[address] == "":
		case len(ids) == 0:
			r.Expect(200, "POST /stacks/"+stack+"/settle", Object{"address": address, "absent": true})
			r.absent++
		default:
			r.Await(r.Expect(202, "POST /stacks/"+stack+"/settle",
				Object{"address": address, "import_id": ids[0]}).Value, "succeeded")
			r.imported++
		}
	}
	Equal(r.T, r.Listed(stack), "{}")
}
