package cmdbsync_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"cmpd/internal/platform/postgres/pgtest"
	. "cmpd/internal/server/servertest"
)

const (
	dependsOn = "Depends on::Used by"
	basic     = "{username: cmpd, password: " + password + "}"
)

func define(s *Server, url, fields string, more ...string) {
	s.Apply(fmt.Sprintf("{kind: Credential, name: snow, type: servicenow, fields: %s}\n---\n"+
		"{kind: CMDBSync, name: corp, url: %q, credential: snow, %s}", fields, url, strings.Join(more, ", ")))
}

func await(s *Server, state string) (status Value) {
	s.T.Helper()
	defer func() {
		if s.T.Failed() {
			s.T.Log(status)
		}
	}()
	Eventually(s.T, "the sync is "+state, func() bool {
		status = s.Get("/cmdb-syncs/corp/status")
		return status.Text("state") == state
	})
	return status
}

// hosted makes or finds a CI in a datacenter of an account, and gives its id.
func hosted(s *Server, class, name string, values Object) string {
	values["name"], values["object_id"] = name, "id-"+name
	return s.Now(200, "POST /identifyreconcile?sysparm_data_source=scanner", Object{
		"items": []Object{
			{"className": class, "values": values},
			{"className": "cmdb_ci_aws_datacenter", "values": Object{"object_id": "region"}},
			{"className": "cmdb_ci_cloud_service_account", "values": Object{"object_id": "account"}},
		},
		"relations": []Object{{"parent": 0, "child": 1, "type": hostedOn}, {"parent": 1, "child": 2, "type": hostedOn}},
	}, `"hasError":false`).Text("result.items.0.sysId")
}

func edit(s *Server, id string, values Object) { s.Now(200, "PATCH /table/cmdb_ci/"+id, values) }

// sends waits for the sync, which must have sent just these CIs.
func sends(s *Server, in *instance, names string) {
	s.T.Helper()
	await(s, "current")
	sent, _ := in.take()
	Equal(s.T, sent, names)
}

func TestEachChangeIsSentOnce(t *testing.T) {
	in, s := newInstance(t), Start(t)
	s.AddWorker()
	web := hosted(s, "cmdb_ci_vm_instance", "web", Object{"cpus": "2", "tags": Object{"tier": "gold"}})
	front, back := hosted(s, "cmdb_ci_network", "front", Object{}), hosted(s, "cmdb_ci_network", "back", Object{})
	edit(s, web, Object{"network": front})
	edit(s, hosted(s, "cmdb_ci_vm_instance", "old", Object{}), Object{"install_status": "7"})
	s.Record("cmdb_ci_dns_zone", Object{"name": "zone"})
	define(s, in.URL, basic, "classes: [vm_instance, network]", "batch_size: 1", "field_names: {cpus: u_cpus}")
	sends(s, in, "account back front region web")
	Equal(t, in.field("web", "network")+in.field("web", "u_cpus")+in.field("web", "tags"), `front2{"tier":"gold"}`)
	Equal(t, in.related(hostedOn), "back>region front>region region>account web>region")
	Equal(t, in.related(dependsOn), "web>front")

	// None of these changes what the instance has.
	hosted(s, "cmdb_ci_vm_instance", "web", Object{"cpus": "2"})
	s.SQL(`UPDATE cis SET drifted = true, updated_at = now()`)
	Equal(t, s.Get("/cmdb-syncs/corp/status").At("waiting"), "0")
	define(s, in.URL, basic, "classes: [vm_instance, network]", "field_names: {cpus: u_cpus}")
	await(s, "current")
	_, calls := in.take()
	Equal(t, calls, "0")

	edit(s, web, Object{"network": back, "tags": ""})
	sends(s, in, "web")
	Equal(t, in.field("web", "network")+in.field("web", "tags")+" "+in.related(dependsOn), "back web>back")

	// A relation changes without its CIs, and a transaction commits after a later one has been sent.
	slow := Must(s.Pool().Begin(t.Context()))
	Must(slow.Exec(t.Context(), `INSERT INTO ci_relations VALUES ($1, $2, $3)`, front, dependsOn, back))
	edit(s, web, Object{"cpus": "4"})
	sends(s, in, "web")
	NoErrors(t, slow.Commit(t.Context()))
	sends(s, in, "")
	Equal(t, in.related(dependsOn), "front>back web>back")

	// The instance takes a successor for the same record, which must stay live.
	define(s, in.URL, basic, "classes: [vm_instance, network]", "paused: true")
	edit(s, web, Object{"install_status": "7"})
	hosted(s, "cmdb_ci_vm_instance", "web", Object{"cpus": "8"})
	s.Now(204, "DELETE /table/cmdb_ci/"+front, nil)
	define(s, in.URL, basic, "classes: [vm_instance, network]")
	sends(s, in, "front web web")
	s.CLI("sync", "resend", "corp", "--all")
	sends(s, in, "account back front region web")
	Equal(t, in.field("web", "install_status")+in.field("web", "cpus")+in.field("front", "install_status"), "187")

	// A record that was deleted there is made anew.
	in.with(func() { clear(in.records); clear(in.relations) })
	s.CLI("sync", "resend", "corp", "back")
	await(s, "current")
	Equal(t, in.field("back", "install_status"), "1")
	Contains(t, in.related(hostedOn), "back>region", "region>account")
	Contains(t, s.AuditLines(), "CMDBSync corp: everything")
}

func TestAWriteThatBeganBeforeTheSyncIsNotMissed(t *testing.T) {
	in, s := newInstance(t), Start(t)
	id := s.Record("cmdb_ci_dns_zone", Object{"name": "zone"})
	slow := Must(s.Pool().Begin(t.Context()))
	Must(slow.Exec(t.Context(), `UPDATE cis SET attributes = attributes || '{"fqdn": "late"}' WHERE id = $1`, id))
	define(s, in.URL, basic)
	Eventually(t, "the sync waits for the writer", func() bool {
		return s.Column(`SELECT pid::text FROM pg_stat_activity
			WHERE datname = current_database() AND query LIKE '%virtualtransaction%' AND pid <> pg_backend_pid()`) != ""
	})
	NoErrors(t, slow.Commit(t.Context()))
	await(s, "current")
	Equal(t, in.field("zone", "fqdn"), "late")
}

func TestWhatIsRefusedHoldsUpNothingElse(t *testing.T) {
	in, s := newInstance(t), Start(t)
	in.lacks["cmdb_ci_network"], in.lacks["Odd::Odd"] = true, true
	in.interrupt = func(w http.ResponseWriter, p payload) bool {
		if !strings.Contains(fmt.Sprint(p), "poison") {
			return false
		}
		http.Error(w, "<b>no</b> "+password, http.StatusBadRequest)
		return true
	}
	network := hosted(s, "cmdb_ci_network", "net", Object{})
	web := hosted(s, "cmdb_ci_vm_instance", "web", Object{"network": network})
	bad := hosted(s, "cmdb_ci_nic", "bad", Object{"state": "poison"})
	edit(s, web, Object{"nic": bad})
	s.SQL(`INSERT INTO ci_relations VALUES ($1, 'Odd::Odd', $2)`, web, s.Record("cmdb_ci_dns_zone", Object{"name": "z"}))
	define(s, in.URL, basic)
	Equal(t, await(s, "current").At("refused"), "3")
	Equal(t, in.field("web", "install_status")+in.field("web", "network"), "1")
	Contains(t, s.CLI("sync", "refusals", "corp"), "IDENTIFICATION_RULE_MISSING", "Odd::Odd", "answered 400")
	Contains(t, s.CLI("sync", "status", "--wait"), "corp", "current")
	first := s.Get("/cmdb-syncs/corp/refusals?limit=2")
	Equal(t, len(s.Get("/cmdb-syncs/corp/refusals?cursor="+first.Text("next")).List("items")), "1")
	s.Measures(`sync_refused{sync="corp"} 3`, `sync_failing{sync="corp"} 0`)
	_, page := s.PageReader("olga", "operator")("/definitions/cmdb-syncs/corp/status")
	Contains(t, page, "&lt;b&gt;no", "Send these again")
	s.User("audrey", "auditor").Expect(403, "POST /cmdb-syncs/corp/resend", nil)
	s.Expect(422, "POST /cmdb-syncs/corp/resend", Object{"cis": []string{"nothing"}}, "there is no CI")
	s.Expect(404, "GET /cmdb-syncs/other/status", nil)
	s.Hidden(password)

	in.take()
	define(s, in.URL, basic, "description: unchanged")
	await(s, "current")
	_, calls := in.take()
	Equal(t, calls, "0")

	edit(s, bad, Object{"state": "on"})
	sends(s, in, "bad web")
	in.with(func() { in.lacks = map[string]bool{"the right to delete": true} })
	s.CLI("sync", "resend", "corp")
	Equal(t, await(s, "current").At("refused"), "0")
	Equal(t, in.field("web", "network")+" "+in.related(dependsOn)+" "+in.related("Odd::Odd"), "net web>bad web>net web>z")

	edit(s, web, Object{"network": ""})
	await(s, "current")
	Contains(t, s.CLI("sync", "refusals", "corp"), "could not be removed", "403")
}

func TestABatchThatFailsWholeIsNarrowedToItsCI(t *testing.T) {
	in, s := newInstance(t), Start(t)
	define(s, in.URL, basic)
	failWith := func(status int, fails func(payload) bool) {
		in.with(func() {
			in.interrupt = func(w http.ResponseWriter, p payload) bool {
				if fails(p) {
					w.WriteHeader(status)
				}
				return fails(p)
			}
		})
	}
	add := func(names ...string) {
		define(s, in.URL, basic, "paused: true")
		for _, name := range names {
			s.Record("cmdb_ci_dns_zone", Object{"name": name, "object_id": name, "fqdn": name})
		}
		define(s, in.URL, basic)
	}
	// tryAgain spares the pauses. It gives the outcome of an attempt that began after it was called.
	tryAgain := func() (status Value) {
		s.Expect(202, "POST /cmdb-syncs/corp/resend", nil)
		Eventually(t, "the attempt ends", func() bool {
			status = s.Get("/cmdb-syncs/corp/status")
			return status.Text("state") != "sending"
		})
		return status
	}

	failWith(413, func(p payload) bool { return len(p.Items) > 2 || strings.Contains(fmt.Sprint(p), "huge") })
	add("a", "b", "huge", "c", "d")
	sends(s, in, "a b c d")
	Contains(t, s.CLI("sync", "refusals", "corp"), "huge", "answered 413")
	failWith(413, func(payload) bool { return false })
	Equal(t, tryAgain().At("refused"), "0")
	sends(s, in, "huge")

	// An instance that fails on an empty payload too is down, and no CI is blamed, however long that lasts.
	failWith(500, func(payload) bool { return true })
	add("e", "poison", "f")
	for range 5 {
		status := tryAgain()
		Equal(t, status.Text("state")+" "+status.Text("refused"), "failing 0")
	}
	failWith(500, func(p payload) bool { return strings.Contains(fmt.Sprint(p), "poison") })
	status := tryAgain()
	Equal(t, status.Text("state")+" "+status.Text("refused"), "current 1")
	sends(s, in, "e f")
	Contains(t, s.CLI("sync", "refusals", "corp"), "poison", "answered 500")
}

func TestARefusedHostIsNamedAndItsGuestsFollowIt(t *testing.T) {
	in, s := newInstance(t), Start(t)
	in.lacks["cmdb_ci_aws_datacenter"] = true
	hosted(s, "cmdb_ci_vm_instance", "web", Object{})
	define(s, in.URL, basic, "classes: [vm_instance]")
	Equal(t, await(s, "current").At("refused"), "2")
	Contains(t, s.CLI("sync", "refusals", "corp"), "without its host region")
	in.with(func() { clear(in.lacks) })
	s.CLI("sync", "resend", "corp", "region")
	Equal(t, await(s, "current").At("refused"), "0")
	Equal(t, in.related(hostedOn), "region>account web>region")
}

func TestASyncCatchesUp(t *testing.T) {
	in, s := newInstance(t), Start(t)
	s.Refused(`{kind: Credential, name: c, type: servicenow, fields: {username: u}}
---
{kind: CMDBSync, name: x, url: "https://u:p@example.invalid", credential: c, classes: [none], batch_size: 501}`,
		"no user", "either username and password", "cmdb_ci_none", "from 1 to 500")
	web := hosted(s, "cmdb_ci_vm_instance", "web", Object{})
	define(s, in.URL, "{client_id: cmpd, client_secret: the-wrong-secret}")
	Contains(t, await(s, "failing").Text("error"), "OAuth token", "401")
	s.Hidden("the-wrong-secret")
	const oauth = "{client_id: cmpd, client_secret: " + password + "}"
	define(s, in.URL, oauth, "source: unknown")
	Eventually(t, "the source is blamed, and no CI", func() bool {
		status := s.Get("/cmdb-syncs/corp/status")
		return strings.Contains(status.Text("error"), "discovery_source") && status.Text("refused") == "0"
	})
	define(s, in.URL, oauth)
	await(s, "current")

	var attempts []time.Time
	in.with(func() {
		Equal(t, in.tokensGivenOut, "1")
		in.token = "revoked"
		in.interrupt = func(w http.ResponseWriter, _ payload) bool {
			if attempts = append(attempts, time.Now()); len(attempts) == 1 {
				w.Header().Set("Retry-After", "3")
				w.WriteHeader(http.StatusTooManyRequests)
			}
			return len(attempts) == 1
		}
	})
	edit(s, web, Object{"cpus": "1"})
	await(s, "throttled")
	s.CLI("sync", "resend", "corp")
	await(s, "current")
	in.with(func() {
		Equal(t, attempts[1].Sub(attempts[0]) >= 3*time.Second, "true")
		in.interrupt = func(w http.ResponseWriter, _ payload) bool {
			w.Header().Set("Location", in.URL+"/elsewhere")
			w.WriteHeader(http.StatusTemporaryRedirect)
			return true
		}
	})

	// Orders go on in an outage, and what waits outlives a crash.
	edit(s, web, Object{"cpus": "2"})
	Contains(t, await(s, "failing").Text("error"), "redirects are not followed")
	s.Item("text")
	s.Order("text", "app", nil, "succeeded")
	s.Kill()
	in.with(func() { in.interrupt = nil })
	s.Launch()
	s.CLI("sync", "resend", "corp")
	Equal(t, await(s, "current").At("sent"), fmt.Sprint(len(s.CIs("", "id"))))
	Equal(t, in.field("web", "cpus"), "2")

	// After a restore the instance has newer values than cmpd.
	file := s.Backup()
	edit(s, web, Object{"cpus": "3"})
	await(s, "current")
	s.Stop()
	restored := NewServer(t, "--offline")
	restored.DatabaseURL = pgtest.Empty(t)
	restored.UseKey(s.Key())
	restored.CLI(restored.OnMachine("restore", file)...)
	restored.Launch()
	restored.CLI("resume")
	await(restored, "current")
	Equal(t, in.field("web", "cpus"), "2")
}

func TestTwoServersSyncToEachOther(t *testing.T) {
	a := Start(t)
	b := NewServer(t).StartSeeded()
	const admin = "{username: admin, password: " + Token + "}"
	a.Item("text")
	a.Order("text", "app", nil, "succeeded")
	front := hosted(a, "cmdb_ci_network", "front", Object{})
	web := hosted(a, "cmdb_ci_vm_instance", "web", Object{"network": front, "cpus": "2", "tags": Object{"a": "b"}})
	b.Record("cmdb_ci_dns_zone", Object{"name": "zone"})
	define(a, b.URL, admin)
	define(b, a.URL, admin)
	contents := func(s *Server) string {
		return s.Column(`SELECT string_agg(line, E'\n' ORDER BY line) FROM (
			SELECT concat_ws(' ', class, name, object_id, retired, attributes->'cpus', attributes->'tags') FROM cis
			UNION ALL SELECT concat_ws(' ', p.name, type, c.name)
			FROM ci_relations JOIN cis p ON p.id = parent JOIN cis c ON c.id = child) lines(line)`)
	}
	agree := func(parts ...string) {
		t.Helper()
		for _, s := range slices.Repeat([]*Server{a, b}, 2) {
			await(s, "current")
			Equal(t, s.Get("/cmdb-syncs/corp/refusals").At("items"), "[]")
		}
		Equal(t, contents(b), contents(a))
		Contains(t, contents(a), parts...)
	}
	agree("zone", "web "+dependsOn+" front")
	there := b.CIs("query=name=web", "id")[0]
	Equal(t, b.Get("/cis/"+there).At("attributes.network"), b.CIs("query=name=front", "id")[0])

	lastSent := b.Get("/cmdb-syncs/corp/status").Text("last_sent_at")
	edit(a, web, Object{"cpus": "4"})
	a.Destroy("app")
	agree("id-web f 4")
	Equal(t, b.Get("/cmdb-syncs/corp/status").At("last_sent_at"), lastSent)

	edit(b, there, Object{"cpus": "8"})
	agree("id-web f 8")

	// Relations end: one that was added, and one that a reference gave.
	relation := a.Record("cmdb_rel_ci", Object{"parent": front, "child": web, "type": "Uses::Used by"})
	agree("front Uses::Used by web")
	a.Now(204, "DELETE /table/cmdb_rel_ci/"+relation, nil)
	edit(a, web, Object{"network": ""})
	agree()
	Lacks(t, "the other server", contents(b), "Uses::Used by", "web "+dependsOn+" front")
}

func TestAScanThatChangesNothingSendsNothing(t *testing.T) {
	in, s := newInstance(t), Start(t)
	define(s, in.URL, basic)
	s.Estate.Put("local", "aws_s3_bucket", "logs", Object{"bucket": "logs", "arn": "arn:aws:s3:::logs"})
	s.Scan("local")
	await(s, "current")
	Equal(t, in.field("logs", "install_status"), "1")
	in.take()
	s.Scan("local")
	await(s, "current")
	_, calls := in.take()
	Equal(t, calls, "0")
}
