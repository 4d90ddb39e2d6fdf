package e2e

import (
	"testing"
	"time"

	"cmpd/internal/census"
	"cmpd/internal/orders/retention"
	. "cmpd/internal/server/servertest"
)

// BenchmarkScrape reads the metrics of 10,000 stacks with 200,000 ended orders and 1,000 queued ones.
func BenchmarkScrape(b *testing.B) {
	s := startOnline(b, "--offline", "--workers", "0")
	s.SQL(`
		INSERT INTO stacks (id, name, status, item, owner, group_name, account, account_id, location, drifted)
		SELECT md5(n::text), 's' || n, 'active', 'text', 'admin', '', 'local', '', 'local', n % 100 = 0 FROM generate_series(0, 9999) n;
		INSERT INTO orders (id, stack_id, operation, status, requester, sealed_request, started_at, finished_at)
		SELECT md5('o' || n), md5((n % 10000)::text), 'UpdateStack', 'succeeded', 'admin', '', now(), now() + n % 600 * interval '1 s' FROM generate_series(1, 200000) n;
		INSERT INTO orders (id, stack_id, operation, requester, sealed_request)
		SELECT md5('q' || n), md5(n::text), 'UpdateStack', 'admin', '' FROM generate_series(1, 1000) n;
		ANALYZE`)
	for range 4 {
		NoErrors(b, census.Tally(b.Context(), s.Pool()))
	}
	s.SQL(`VACUUM ANALYZE`)
	s.Measures(`orders_ended_total{operation="UpdateStack",status="succeeded"} 200000`,
		`queue_orders{node="local"} 1000`, `stacks_drifted 100`)
	for b.Loop() {
		s.Expect(200, "GET metrics", nil)
	}
	s.SQL(`UPDATE orders SET finished_at = now() - interval '1 year' WHERE number <= 10000`)
	begun := time.Now()
	Equal(b, Must((&retention.Service{Pool: s.Pool()}).PruneLogs(b.Context(), time.Hour)), "10000")
	b.ReportMetric(time.Since(begun).Seconds(), "s/10000-logs-pruned")
}
