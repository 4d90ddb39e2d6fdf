package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	. "cmpd/internal/server/servertest"
)

// BenchmarkScale runs each part at a tenth of its size, and then at its size.
func BenchmarkScale(b *testing.B) {
	for _, part := range []struct {
		name string
		size int
		run  func(b *testing.B, size int)
	}{
		{"cis", 1_000_000, benchmarkStore},
		{"costs", 1_000_000, benchmarkCosts},
		{"impact", 1_000_000, benchmarkImpact},
		{"queue", 1000, benchmarkQueue},
		{"resources", 5000, benchmarkLargeStack},
		{"state", 60, benchmarkLargeState},
		{"log", 100, benchmarkLongLog},
		{"followers", 200, benchmarkFollowers},
	} {
		for _, size := range []int{part.size / 10, part.size} {
			b.Run(fmt.Sprint(part.name, "=", size), func(b *testing.B) { part.run(b, size) })
		}
	}
}

// benchmarkQueue has one group queue all its orders. Four worker processes then start, and another group orders
// meanwhile.
func benchmarkQueue(b *testing.B, count int) {
	s := startOnline(b, "--offline", "--workers", "0")
	s.Publish("it", Write(b, "main.tf", oneResource))
	flood, other, times := s.User("flood", "requester", "flood"), s.User("other", "requester", "other"), &figures{}
	times.time("ms/placing-all",
		func() { inParallel(count, 16, func(i int) { flood.Place("it", fmt.Sprint("s", i), nil) }) })
	db, start, workers := s.Database(), time.Now(), make([]*Server, 4)
	countOf := func(sql string) (n int) {
		Equal(b, db.QueryRow(b.Context(), sql).Scan(&n) == nil, "true")
		return n
	}
	for i := range workers {
		workers[i] = NewProcess(b, "--offline", "--workers", "1")
		workers[i].DatabaseURL, workers[i].IsWorker = s.DatabaseURL, true
		workers[i].Env = []string{"CMPD_SECRET_KEY=" +
			string(Must(os.ReadFile(filepath.Join(s.DataDir(), "secret.key"))))}
		workers[i].Launch()
	}
	const others = 9
	for i := range others {
		times.time("ms/order-of-another-group", func() { other.Order("it", fmt.Sprint("o", i), nil, "succeeded") })
	}
	times.add("still-queued-after-those", float64(countOf(`SELECT count(*) FROM orders WHERE status = 'queued'`)))
	for countOf(`SELECT count(*) FROM orders WHERE status IN ('queued', 'running')`) > 0 {
		time.Sleep(250 * time.Millisecond)
	}
	times.add("orders/s", float64(count+others)/time.Since(start).Seconds())
	Equal(b, []int{
		countOf(`SELECT count(*) FROM orders WHERE status = 'succeeded'`),
		countOf(`SELECT count(*) FROM cis WHERE stack_id IS NOT NULL`),
	}, fmt.Sprintf("[%d,%[1]d]", count+others))
	for i, worker := range workers {
		times.add(fmt.Sprint("orders-of-worker-", i), float64(strings.Count(worker.Log(), `"order started"`)))
	}
	times.report(b, 50)
}

// benchmarkLargeStack races OpenTofu by hand, since Terraform's own time is quadratic in the number of resources.
func benchmarkLargeStack(b *testing.B, count int) {
	r := newRace(b, fmt.Sprintf("resource \"terraform_data\" \"many\" {\n count = %d\n input = count.index\n}", count),
		count)
	r.engine = tool(b, "tofu/bin/tofu")
	r.Publish("it", Write(b, "main.tf", r.template), "engine: tofu")
	for i := range 3 {
		name := fmt.Sprint("s", i)
		r.time("ms/by-hand", r.byHand)
		r.time("ms/cmpd", func() {
			Contains(b, r.OrderLog(r.Order("it", name, nil, "succeeded")), fmt.Sprintf("CMDB: %d created", count))
		})
	}
	r.time("ms/destroy", func() { r.Destroy("s0") })
	r.add("MB/server's-peak", memoryOf(r.Server, "VmHWM"))
	r.finish(b)
}

// benchmarkLargeState has an order make a state of about that size, and then imports it as another stack.
func benchmarkLargeState(b *testing.B, megabytes int) {
	s, times := startOnline(b, "--offline", "--engine-dir", tool(b, "tofu/bin")), &figures{}
	s.Publish("it", Write(b, "main.tf", fmt.Sprintf(`resource "terraform_data" "many" {
  count            = %d
  triggers_replace = [for i in range(1000) : "${count.index} ${i} ${format("%%0170d", 0)}"]
}`, 5*megabytes)), "engine: tofu")
	times.time("ms/order", func() { s.Order("it", "made", nil, "succeeded") })
	times.add("MB/server's-peak", memoryOf(s, "VmHWM"))
	state := s.Expect(200, "GET /stacks/made/state", nil).Body
	times.add("MB/state", float64(len(state))/(1<<20))
	s.CLI("abandon", "made", "--yes")
	file := Write(b, "state", state) + "/state"
	times.time("ms/import", func() { s.CLI("import", "it", "--stack", "taken", "--state", file) })
	times.add("MB/server's-peak-with-import", memoryOf(s, "VmHWM"))
	Equal(b, s.Column(`SELECT count(*)::text FROM cis WHERE address <> '' AND stack_id IS NOT NULL`), fmt.Sprint(5*megabytes))
	times.report(b, 50)
}

// openLog starts to read an order's log, as text or as events.
func openLog(s *Server, order Value, accept string) io.ReadCloser {
	request := Must(http.NewRequest(http.MethodGet, s.URL+"/api/v1/orders/"+order.Text("id")+"/log", nil))
	request.Header.Set("Authorization", "Bearer "+Token)
	request.Header.Set("Accept", accept)
	return Must(http.DefaultClient.Do(request)).Body //nolint:bodyclose // the caller does
}

func runs(command string) string {
	return fmt.Sprintf("resource \"terraform_data\" \"it\" {\n provisioner \"local-exec\" { command = %q }\n}", command)
}

// benchmarkLongLog has an order print so many megabytes while it is followed, and then downloads them. Terraform
// itself takes a second for each.
func benchmarkLongLog(b *testing.B, megabytes int) {
	s, times := startOnline(b, "--offline"), &figures{}
	s.Publish("it",
		Write(b, "main.tf", runs(fmt.Sprintf("yes %s | head -c %d", strings.Repeat("x", 999), megabytes*1_000_000))))
	times.add("MB/server-before", memoryOf(s, "VmRSS"))
	order := s.Place("it", "s", nil)
	for _, way := range [][2]string{{"ms/order", "text/event-stream"}, {"ms/download", "text/plain"}} {
		times.time(way[0], func() {
			log := openLog(s, order, way[1])
			defer log.Close()
			Equal(b, Must(io.Copy(io.Discard, log)) > int64(megabytes)*1_000_000, "true")
		})
	}
	s.Await(order, "succeeded")
	times.add("MB/server's-peak", memoryOf(s, "VmHWM"))
	times.report(b, 50)
}

// benchmarkFollowers has an order print the time ten times a second, and gives the p95 of how late each follower reads
// it.
func benchmarkFollowers(b *testing.B, count int) {
	const lines = 150
	s, times, dir := startOnline(b, "--offline"), &figures{}, b.TempDir()
	s.Publish("it",
		Write(b, "main.tf",
			runs(fmt.Sprintf("until test -e %s/go; do sleep 0.1; done; for i in $(seq %d); do date +at=%%s%%N; sleep 0.1; done", dir, lines))))
	order, stamp := s.Place("it", "s", nil), regexp.MustCompile(`at=(\d+)$`)
	var following sync.WaitGroup
	for range count {
		log := openLog(s, order, "text/event-stream")
		following.Go(func() {
			defer log.Close()
			for scanner := bufio.NewScanner(log); scanner.Scan(); {
				if match := stamp.FindStringSubmatch(scanner.Text()); match != nil {
					times.add("ms/delay",
						time.Since(time.Unix(0, Must(strconv.ParseInt(match[1], 10, 64)))).Seconds()*1000)
				}
			}
		})
	}
	Rewrite(b, dir, "go", "")
	for s.Stack("s").Text("status") == "processing" {
		times.time("ms/listing-stacks-meanwhile", func() { s.Get("/stacks") })
		time.Sleep(37 * time.Millisecond)
	}
	following.Wait()
	Equal(b, len(times.values["ms/delay"]), fmt.Sprint(count*lines))
	times.add("MB/server's-peak", memoryOf(s, "VmHWM"))
	times.report(b, 95)
}
