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
)

// BenchmarkScale runs each part at a tenth of its size, and then at its size.
func BenchmarkScale(b *testing.B) {
	for _, part := range []struct {
		name string
		size int
		run  func(b *testing.B, size int)
	}{
		{"cis", 1_000_000, benchmarkStore},
		{"queue", 1000, benchmarkQueue},
		{"resources", 5000, benchmarkLargeStack},
		{"log", 100, benchmarkLongLog},
		{"followers", 200, benchmarkFollowers},
	} {
		for _, size := range []int{part.size / 10, part.size} {
			b.Run(fmt.Sprint(part.name, "=", size), func(b *testing.B) { part.run(b, size) })
		}
	}
}

// benchmarkQueue has one group queue all its orders. Four worker processes then start, and another group orders meanwhile.
func benchmarkQueue(b *testing.B, count int) {
	s := startOnline(b, "--offline", "--workers", "0")
	s.publish("it", write(b, "main.tf", oneResource))
	flood, other, times := s.user("flood", "requester", "flood"), s.user("other", "requester", "other"), &figures{}
	times.time("ms/placing-all", func() { inParallel(count, 16, func(i int) { flood.place("it", fmt.Sprint("s", i), nil) }) })
	db, start, workers := s.database(), time.Now(), make([]*server, 4)
	countOf := func(sql string) (n int) {
		equal(b, db.QueryRow(b.Context(), sql).Scan(&n) == nil, "true")
		return n
	}
	for i := range workers {
		workers[i] = newServer(b, "--offline", "--workers", "1")
		workers[i].databaseURL, workers[i].isWorker = s.databaseURL, true
		workers[i].env = []string{"CMPD_SECRET_KEY=" + string(must(os.ReadFile(filepath.Join(s.dataDir(), "secret.key"))))}
		workers[i].launch()
	}
	const others = 9
	for i := range others {
		times.time("ms/order-of-another-group", func() { other.order("it", fmt.Sprint("o", i), nil, "succeeded") })
	}
	times.add("still-queued-after-those", float64(countOf(`SELECT count(*) FROM orders WHERE status = 'queued'`)))
	for countOf(`SELECT count(*) FROM orders WHERE status IN ('queued', 'running')`) > 0 {
		time.Sleep(250 * time.Millisecond)
	}
	times.add("orders/s", float64(count+others)/time.Since(start).Seconds())
	equal(b, []int{
		countOf(`SELECT count(*) FROM orders WHERE status = 'succeeded'`), countOf(`SELECT count(*) FROM cis WHERE stack_id IS NOT NULL`),
	}, fmt.Sprintf("[%d,%[1]d]", count+others))
	for i, worker := range workers {
		times.add(fmt.Sprint("orders-of-worker-", i), float64(strings.Count(worker.log(), `"order started"`)))
	}
	times.report(b, 50)
}

// benchmarkLargeStack races OpenTofu by hand, since Terraform's own time is quadratic in the number of resources.
func benchmarkLargeStack(b *testing.B, count int) {
	r := newRace(b, fmt.Sprintf("resource \"terraform_data\" \"many\" {\n count = %d\n input = count.index\n}", count), count)
	r.engine = tool(b, "tofu/bin/tofu")
	r.publish("it", write(b, "main.tf", r.template), "engine: tofu")
	for i := range 3 {
		name := fmt.Sprint("s", i)
		r.time("ms/by-hand", r.byHand)
		r.time("ms/cmpd", func() {
			contains(b, r.orderLog(r.order("it", name, nil, "succeeded")), fmt.Sprintf("CMDB: %d created", count))
		})
	}
	r.time("ms/destroy", func() { r.destroy("s0") })
	r.add("MB/server's-peak", r.megabytes("VmHWM"))
	r.finish(b)
}

// openLog starts to read an order's log, as text or as events.
func (s *server) openLog(order value, accept string) io.ReadCloser {
	request := must(http.NewRequest(http.MethodGet, s.url+"/api/v1/orders/"+order.text("id")+"/log", nil))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Accept", accept)
	return must(http.DefaultClient.Do(request)).Body //nolint:bodyclose // the caller does
}

func runs(command string) string {
	return fmt.Sprintf("resource \"terraform_data\" \"it\" {\n provisioner \"local-exec\" { command = %q }\n}", command)
}

// benchmarkLongLog has an order print so many megabytes while it is followed, and then downloads them. Terraform itself takes a second for each.
func benchmarkLongLog(b *testing.B, megabytes int) {
	s, times := startOnline(b, "--offline"), &figures{}
	s.publish("it", write(b, "main.tf", runs(fmt.Sprintf("yes %s | head -c %d", strings.Repeat("x", 999), megabytes*1_000_000))))
	times.add("MB/server-before", s.megabytes("VmRSS"))
	order := s.place("it", "s", nil)
	for _, way := range [][2]string{{"ms/order", "text/event-stream"}, {"ms/download", "text/plain"}} {
		times.time(way[0], func() {
			log := s.openLog(order, way[1])
			defer log.Close()
			equal(b, must(io.Copy(io.Discard, log)) > int64(megabytes)*1_000_000, "true")
		})
	}
	s.await(order, "succeeded")
	times.add("MB/server's-peak", s.megabytes("VmHWM"))
	times.report(b, 50)
}

// benchmarkFollowers has an order print the time ten times a second, and gives the p95 of how late each follower reads it.
func benchmarkFollowers(b *testing.B, count int) {
	const lines = 150
	s, times, dir := startOnline(b, "--offline"), &figures{}, b.TempDir()
	s.publish("it", write(b, "main.tf", runs(fmt.Sprintf("until test -e %s/go; do sleep 0.1; done; for i in $(seq %d); do date +at=%%s%%N; sleep 0.1; done", dir, lines))))
	order, stamp := s.place("it", "s", nil), regexp.MustCompile(`at=(\d+)$`)
	var following sync.WaitGroup
	for range count {
		log := s.openLog(order, "text/event-stream")
		following.Go(func() {
			defer log.Close()
			for scanner := bufio.NewScanner(log); scanner.Scan(); {
				if match := stamp.FindStringSubmatch(scanner.Text()); match != nil {
					times.add("ms/delay", time.Since(time.Unix(0, must(strconv.ParseInt(match[1], 10, 64)))).Seconds()*1000)
				}
			}
		})
	}
	rewrite(b, dir, "go", "")
	for s.stack("s").text("status") == "processing" {
		times.time("ms/listing-stacks-meanwhile", func() { s.get("/stacks") })
		time.Sleep(37 * time.Millisecond)
	}
	following.Wait()
	equal(b, len(times.values["ms/delay"]), fmt.Sprint(count*lines))
	times.add("MB/server's-peak", s.megabytes("VmHWM"))
	times.report(b, 95)
}
