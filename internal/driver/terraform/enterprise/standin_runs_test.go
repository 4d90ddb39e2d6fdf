package enterprise_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

// resources holds the input of each, by its name in the template.
type resources map[string]Object

type run struct {
	id, status string
	workspace  *workspace
	options    Value
	// wanted is what its plan leads to. policy is the stand-in's at that time.
	wanted  resources
	text    string
	policy  string
	applies bool
}

func (r *run) is(statuses ...string) bool { return slices.Contains(statuses, r.status) }

func (r *run) has(option string) bool { return r.options.At(option).Any == true }

func (r *run) isOver() bool {
	return r.is("applied", "planned_and_finished", "errored", "discarded", "canceled", "policy_soft_failed")
}

func (r *run) actions() Object {
	return Object{
		"is-confirmable": r.is("planned", "policy_checked"),
		"is-discardable": r.is("pending", "planned", "policy_checked", "policy_override"),
		"is-cancelable":  r.is("planning", "applying"),
	}
}

func (r *run) entry() Object {
	to := func(kind string) Object { return Object{"type": kind, "id": r.id} }
	shown := entry("runs", r.id, Object{
		"status": r.status, "message": r.options.Text("message"), "plan-only": r.has("plan-only"), "actions": r.actions(),
	})
	relationships := Object{"plan": Object{"data": to("plans")}, "apply": Object{"data": to("applies")}}
	if r.policy == "task_failed" {
		relationships["task-stages"] = Object{"data": []Object{to("task-stages")}}
	} else if r.policy != "" {
		relationships["policy-checks"] = Object{"data": []Object{to("policy-checks")}}
	}
	shown["relationships"] = relationships
	return shown
}

// head gives the run whose turn it is; nil if there is none.
func (s *standIn) head(w *workspace) *run {
	for _, r := range s.runs {
		if r.workspace == w && !r.isOver() && !r.has("plan-only") {
			return r
		}
	}
	return nil
}

func (s *standIn) ofRun(handle func(call, *run) (int, any)) handler {
	return func(c call) (int, any) {
		for _, r := range s.runs {
			if r.id == c.PathValue("id") {
				return handle(c, r)
			}
		}
		return http.StatusNotFound, nil
	}
}

func (s *standIn) action(name string, do func(*run)) handler {
	return s.ofRun(func(_ call, r *run) (int, any) {
		if r.actions()[name] != true {
			return http.StatusConflict, "transition not allowed"
		}
		do(r)
		return http.StatusAccepted, nil
	})
}

func (s *standIn) addRunRoutes(routes map[string]handler) {
	maps.Copy(routes, map[string]handler{
		"POST /runs": func(c call) (int, any) {
			r := &run{
				id: s.newID("run"), status: "pending", options: c.data.At("attributes"),
				workspace: s.workspace(c.data.Text("relationships.workspace.data.id")),
			}
			if id := c.data.Text("relationships.configuration-version.data.id"); id != "" {
				r.workspace.uploaded = s.unpack(id)
			}
			s.runs = append(s.runs, r)
			return one(r.entry())
		},
		"GET /workspaces/{workspace}/runs": s.inWorkspace(func(c call, w *workspace) (int, any) {
			var all []Object
			for _, r := range slices.Backward(s.runs) {
				if r.workspace == w && r.has("plan-only") == (c.FormValue("filter[operation]") == "plan_only") {
					all = append(all, r.entry())
				}
			}
			return page(c, all)
		}),
		"GET /runs/{id}": s.ofRun(func(_ call, r *run) (int, any) {
			s.advance(r)
			return one(r.entry())
		}),
		"POST /runs/{id}/actions/apply":   s.action("is-confirmable", func(r *run) { r.status = "confirmed" }),
		"POST /runs/{id}/actions/discard": s.action("is-discardable", func(r *run) { r.status = "discarded" }),
		"POST /runs/{id}/actions/cancel":  s.action("is-cancelable", func(r *run) { s.end(r, "canceled") }),
		"GET /plans/{id}": s.ofRun(func(_ call, r *run) (int, any) {
			status := map[bool]string{true: "pending", false: "finished"}[r.wanted == nil]
			return one(entry("plans", r.id, Object{"status": status, "log-read-url": s.urlOf(r.id + "-plan")}))
		}),
		"GET /plans/{id}/json-output": s.ofRun(func(_ call, r *run) (int, any) {
			return http.StatusTemporaryRedirect, s.urlOf(r.id + "-json")
		}),
		"GET /applies/{id}": s.ofRun(func(_ call, r *run) (int, any) {
			status := map[string]string{"applying": "running", "applied": "finished"}[r.status]
			if !r.applies {
				status = "unreachable"
			} else if status == "" {
				status = r.status
			}
			return one(entry("applies", r.id, Object{"status": status, "log-read-url": s.urlOf(r.id + "-apply")}))
		}),
		"GET /policy-checks/{id}": s.ofRun(func(_ call, r *run) (int, any) {
			return one(entry("policy-checks", r.id, Object{"status": r.policy}))
		}),
		"GET /policy-checks/{id}/output": s.ofRun(func(_ call, r *run) (int, any) {
			s.objects[r.id+"-policy"] = []byte("Sentinel Result: false\n\n## Policy 1: tags/owner\n")
			return http.StatusTemporaryRedirect, s.urlOf(r.id + "-policy")
		}),
		"GET /task-stages/{id}": s.ofRun(func(_ call, r *run) (int, any) {
			stage := entry("task-stages", r.id, Object{"status": "failed"})
			stage["relationships"] = Object{
				"task-results":       Object{"data": []Object{{"type": "task-results", "id": "result-1"}}},
				"policy-evaluations": Object{"data": []Object{{"type": "policy-evaluations", "id": "evaluation-1"}}},
			}
			return http.StatusOK, Object{"data": stage, "included": []Object{entry("task-results", "result-1", Object{
				"status": "failed", "task-name": "scanner", "message": "an open port", "workspace-task-enforcement-level": "mandatory",
			})}}
		}),
		"GET /policy-evaluations/{id}/policy-set-outcomes": func(c call) (int, any) {
			return page(c, []Object{entry("policy-set-outcomes", "outcome-1", Object{"policy-set-name": "company", "outcomes": []Object{
				{"policy_name": "regions", "status": "failed", "enforcement_level": "mandatory", "description": "Only Europe."},
				{"policy_name": "sizes", "status": "passed", "enforcement_level": "mandatory"},
			}})})
		},
	})
}

// advance takes a run one status further each time that it is looked at.
func (s *standIn) advance(r *run) {
	switch {
	case r.is("pending") && (r.has("plan-only") || s.head(r.workspace) == r):
		r.status = "planning"
	case r.is("planning"):
		s.plan(r)
	case r.is("confirmed"):
		r.status, r.applies = "applying", true
		s.print(r, "apply", "\x02")
		s.beginApply(r)
	case r.is("applying") && (r.wanted["slow"] == nil || s.objects["go-on"] != nil):
		if r.wanted["slow"] != nil {
			s.print(r, "apply", "terraform_data.slow: Creation complete after 1s [id=slow]\n")
		}
		if r.wanted["failing"] != nil {
			s.print(r, "apply", "\x1b[31m╷\x1b[0m\n│ Error: local-exec provisioner error\n│ \n│   with terraform_data.failing,\n╵\n")
			s.end(r, "errored")
		} else {
			s.end(r, "applied")
		}
	}
}

func (s *standIn) print(r *run, stage, format string, args ...any) {
	s.objects[r.id+"-"+stage] = fmt.Appendf(s.objects[r.id+"-"+stage], format, args...)
}

func (r *run) values() Object {
	values := Object{"text": "one", "secret": "none"}
	for _, variable := range r.workspace.variables {
		if variable["category"] == "terraform" {
			values[variable["key"].(string)], _ = strconv.Unquote(variable["value"].(string))
		}
	}
	for _, variable := range r.options.List("variables") {
		values[variable.Text("key")], _ = strconv.Unquote(variable.Text("value"))
	}
	return values
}

func (r *run) actionOn(name string) string {
	switch before, after := r.workspace.resources[name], r.wanted[name]; {
	case before == nil && after != nil:
		return "create"
	case before != nil && after == nil:
		return "delete"
	case jsonval.Text(before) != jsonval.Text(after):
		return "update"
	}
	return ""
}

var names = []string{"main", "failing", "slow"}

func attributesOf(name string, input Object) any {
	if input == nil {
		return nil
	}
	return Object{"id": name, "input": input}
}

func (s *standIn) plan(r *run) {
	values := r.values()
	r.wanted, r.policy = resources{}, s.policy
	if !r.has("is-destroy") {
		r.wanted["main"], r.text = Object{"text": values["text"], "secret": values["secret"]}, values["text"].(string)
		for name, variable := range map[string]string{"failing": "fail", "slow": "slow"} {
			if values[variable] == "yes" {
				r.wanted[name] = Object{}
			}
		}
	}
	changes, sensitive := []Object{}, Object{"input": Object{"secret": true}}
	for _, name := range names {
		if action := r.actionOn(name); action != "" {
			changes = append(changes, Object{"address": "terraform_data." + name, "type": "terraform_data", "change": Object{
				"actions": []string{action}, "before_sensitive": sensitive, "after_sensitive": sensitive,
				"before": attributesOf(name, r.workspace.resources[name]), "after": attributesOf(name, r.wanted[name]),
			}})
		}
	}
	s.print(r, "json", "%s", jsonval.Text(Object{
		"format_version": "1.2", "terraform_version": s.engineVersion, "resource_changes": changes,
	}))
	s.print(r, "plan", "\x02Terraform v%s\n%s\n\x03", s.engineVersion,
		jsonval.Text(Object{"type": "change_summary", "@message": fmt.Sprint("Plan: ", len(changes), " changes.")}))
	switch {
	case r.policy == "soft_failed":
		r.status = map[bool]string{true: "policy_soft_failed", false: "policy_override"}[r.has("plan-only")]
	case r.policy != "":
		r.status = "errored"
	case len(changes) == 0 || r.has("plan-only"):
		r.status = "planned_and_finished"
	default:
		r.status = "planned"
	}
}

// beginApply writes of main as a workspace with structured output does, and of the others as one without.
func (s *standIn) beginApply(r *run) {
	if action := r.actionOn("main"); action != "" {
		for _, kind := range []string{"apply_start", "apply_complete"} {
			s.print(r, "apply", "%s\n", jsonval.Text(Object{
				"type": kind, "@message": "terraform_data.main: " + kind,
				"hook": Object{"resource": Object{"addr": "terraform_data.main"}, "action": action, "id_value": "main"},
			}))
		}
	}
	for _, name := range names[1:] {
		if r.actionOn(name) == "create" {
			s.print(r, "apply", "\x1b[1mterraform_data.%s: Creating...\x1b[0m\n", name)
		}
	}
}

func (s *standIn) end(r *run, status string) {
	if r.status = status; r.applies {
		s.print(r, "apply", "\x03")
		s.writeState(r.workspace, r.wanted, r.text)
	}
}

func (s *standIn) writeState(w *workspace, held resources, text string) {
	all, outputs := []Object{}, Object{}
	for _, name := range slices.Sorted(maps.Keys(held)) {
		outputs["text"] = Object{"value": text, "type": "string"}
		all = append(all, Object{
			"mode": "managed", "type": "terraform_data", "name": name, "provider": `provider["terraform.io/builtin/terraform"]`,
			"instances": []Object{{
				"attributes":           Object{"id": w.id + "-" + name, "input": held[name]},
				"sensitive_attributes": [][]Object{{{"type": "get_attr", "value": "input"}, {"type": "get_attr", "value": "secret"}}},
			}},
		})
	}
	w.resources, w.stateID = held, s.newID("sv")
	// The serial falls, as it does when somebody puts an older state into a workspace.
	s.objects[w.stateID] = []byte(jsonval.Text(Object{
		"version": 4, "terraform_version": s.engineVersion, "serial": 10000 - s.count,
		"lineage": strings.ToUpper(w.id), "outputs": outputs, "resources": all,
	}))
}
