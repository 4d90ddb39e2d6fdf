package api

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"cmpd/internal/api/gate"
	"cmpd/internal/census"
	"cmpd/internal/cmdbsync"
	"cmpd/internal/orders"
)

// serveMetrics fails as a whole when the database does: an absent figure would pass for an empty queue.
func (r *routes) serveMetrics(w http.ResponseWriter, request *http.Request) {
	counts, err := census.Take(request.Context(), r.DB, r.Catalog.Items, gate.Caller(request.Context()))
	if err != nil {
		r.refuse(w, request, err)
		return
	}
	syncs, err := r.Syncs.Statuses(request.Context(), gate.Caller(request.Context()))
	if err != nil {
		r.refuse(w, request, err)
		return
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
			gauges(out).of(counts, r.Version)
			gauges(out).ofSyncs(syncs)
			collectTotals(out, counts.Totals)
		}))
	promhttp.HandlerFor(registry,
		promhttp.HandlerOpts{ErrorLog: slog.NewLogLogger(r.Log.Handler(), slog.LevelError)}).ServeHTTP(w, request)
}

type gauges chan<- prometheus.Metric

func (out gauges) add(name string, value float64, labels prometheus.Labels, help string) {
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, value)
}

func (out gauges) of(c *census.Census, version string) {
	out.add("cmpd_build_info", 1, prometheus.Labels{"version": version}, "The version of the server that answered.")
	for _, queue := range c.Queues {
		node := prometheus.Labels{"node": queue.Node}
		out.add("cmpd_queue_orders", queue.Orders, node, "Orders that lack only a free worker.")
		out.add("cmpd_queue_oldest_seconds", queue.Oldest, node,
			"The age of the oldest order that lacks only a free worker.")
		out.add("cmpd_queue_workers", queue.Workers, node, "Running workers, or agents, that serve the node.")
	}
	for _, orders := range c.Unfinished {
		status := prometheus.Labels{"status": orders.Status}
		out.add("cmpd_orders", orders.Count, status, "Orders that have not ended.")
		out.add("cmpd_orders_oldest_seconds", orders.Oldest, status, "The age of the oldest order in the status.")
	}
	out.add("cmpd_workers", c.Workers.Alive, prometheus.Labels{"state": "alive"}, workersHelp)
	out.add("cmpd_workers", c.Workers.Dead, prometheus.Labels{"state": "dead"}, workersHelp)
	out.add("cmpd_worker_slots", c.Workers.Slots, nil, "How many orders the running workers can run at once.")
	out.add("cmpd_worker_slots_busy", c.Workers.Busy, nil, "How many orders the running workers run.")
	for _, live := range c.Stacks {
		out.add("cmpd_stacks", live.Count, prometheus.Labels{"status": live.Status}, "Stacks that have not ended.")
	}
	out.add("cmpd_stacks_drifted", c.Drifted, nil, "Stacks that were changed outside cmpd.")
	out.add("cmpd_stacks_unsettled", c.Unsettled, nil, "Stacks with resources that may exist outside their state.")
	out.add("cmpd_stacks_lease_overdue", c.Overdue, nil, "Stacks that still exist after the end of their lease.")
	for _, scan := range c.Scans {
		account := prometheus.Labels{"account": scan.Account}
		out.add("cmpd_scan_age_seconds", scan.Age, account, "How long ago the account's last scan ended.")
		out.add("cmpd_scan_failed", scan.Failed, account, "1 if the account's last scan failed or was interrupted.")
		out.add("cmpd_scan_failures", scan.Failures, account, "The listings of the account's last scan that failed.")
		out.add("cmpd_scan_found", scan.Found, account, "The resources that the account's last scan found.")
		out.add("cmpd_scan_unowned", scan.Unowned, account, "Those of them that no stack has.")
	}
	out.add("cmpd_held", c.Held, nil, "1 from a restore until an admin resumes.")
	out.add("cmpd_drift_oldest_check_seconds", c.OldestDriftCheck, nil,
		"The longest that an active stack with a drift_interval has gone without a finished check.")
}

func (out gauges) ofSyncs(syncs []cmdbsync.Status) {
	for _, status := range syncs {
		var failing, behind float64
		if status.State == cmdbsync.Failing {
			failing = 1
		}
		if status.WaitingSince != nil {
			behind = max(0, time.Since(*status.WaitingSince).Seconds())
		}
		sync := prometheus.Labels{"sync": status.Name}
		out.add("cmpd_sync_waiting", float64(status.Waiting), sync, "CIs that may have something to send.")
		out.add("cmpd_sync_oldest_seconds", behind, sync, "The age of the oldest change that waits to be sent.")
		out.add("cmpd_sync_refused", float64(status.Refused), sync, "CIs and relations that the instance has refused.")
		out.add("cmpd_sync_failing", failing, sync, "1 while the calls to the instance fail.")
	}
}

const workersHelp = "Processes that take orders: those that run, and those that died in the last week."

var (
	ordersEnded = prometheus.NewDesc("cmpd_orders_ended_total", "Orders that have ended.",
		[]string{"operation", "status"}, nil)
	orderTimes = map[string]*prometheus.Desc{
		census.MeasureWait: prometheus.NewDesc("cmpd_order_wait_seconds",
			"From the placing of an order that has ended until its start.", []string{"operation"}, nil),
		census.MeasureRun: prometheus.NewDesc("cmpd_order_run_seconds", "From the start of an order until its end.",
			[]string{"operation"}, nil),
	}
)

func collectTotals(out chan<- prometheus.Metric, totals []census.Total) {
	type series struct{ operation, of string }
	ended, timed := map[series]int64{}, map[series][]census.Total{}
	for _, total := range totals {
		if total.Measure == census.MeasureEnd {
			ended[series{total.Operation, total.Status}] += total.Orders
			// A counter that first appears at 1 shows no increase, so the first failure would raise no alert.
			ended[series{total.Operation, string(orders.Failed)}] += 0
			ended[series{total.Operation, string(orders.Interrupted)}] += 0
		} else {
			key := series{total.Operation, total.Measure}
			timed[key] = append(timed[key], total)
		}
	}
	for key, count := range ended {
		out <- prometheus.MustNewConstMetric(ordersEnded, prometheus.CounterValue, float64(count),
			key.operation, key.of)
	}
	for key, parts := range timed {
		out <- histogram(orderTimes[key.of], parts, key.operation)
	}
}

func histogram(desc *prometheus.Desc, parts []census.Total, operation string) prometheus.Metric {
	var count uint64
	var sum float64
	buckets := map[float64]uint64{}
	for _, bound := range census.Bounds {
		buckets[bound] = 0
	}
	for _, part := range parts {
		count, sum = count+uint64(part.Orders), sum+part.Seconds
		for bound := range buckets {
			if part.Bound <= bound {
				buckets[bound] += uint64(part.Orders)
			}
		}
	}
	return prometheus.MustNewConstHistogram(desc, count, sum, buckets, operation)
}
