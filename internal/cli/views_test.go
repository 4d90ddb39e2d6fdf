package cli_test

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

const linked = `
variables: [{name: note, type: string, default: one}]
---
resources:
  - {name: network}
  - {name: web, input: {{json .note}}, depends_on: [thing.network]{{if eq .note "break"}}, fails: it broke{{end}}}`

// table gives what a command shows at a terminal, with one space between cells.
func table(s *Server, command string) string {
	var lines []string
	for line := range strings.Lines(s.CLI(strings.Fields(command + " -o table")...)) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(lines, "\n")
}

func ciAt(s *Server, address string) Value {
	return s.Get("/cis?query=address%3D" + address).At("items.0")
}

func TestCSVKeepsTheColumnsOfRelease01InTheirPlaces(t *testing.T) {
	s := Start(t)
	s.Publish("app", FakeTemplate(t, linked))
	s.CLI("order", "app", "--stack", "a", "--comment", "a trial")
	web, network := ciAt(s, "thing.web").Text("id"), ciAt(s, "thing.network").Text("id")
	for command, end := range map[string]string{
		"get orders": ",stack_id,started_at,comment", "get templates": "config_provider,error,path,version,warnings,engine",
		"get history " + web: ",order_id,order_number,names", "impact " + network: ",stack_id", "get stacks": ",engine,features,set_aside,labels",
	} {
		if header, _, _ := strings.Cut(s.CLI(strings.Fields(command+" -o csv")...), "\n"); !strings.HasSuffix(header, end) {
			t.Errorf("%s has the columns %s", command, header)
		}
	}
}

func TestThePartsOfAThingAreTablesForPeople(t *testing.T) {
	s := Start(t)
	s.Publish("app", FakeTemplate(t, linked))
	s.Order("app", "a", nil, "succeeded")
	s.Expect(200, "PUT /resource-blocks/Local%20Datacenter", Object{"interfaces": []Object{{
		"name": "Terraform Orchestration Interface", "operations": []Object{{
			"name": "Scale", "description": "Makes it larger.", "steps": []Object{Step("deploy", nil, nil)},
			"parameters": []Object{{"name": "to", "type": "number", "required": true}},
		}},
	}}})
	Contains(t, table(s, "get operations a"), "OPERATION PARAMETERS DESCRIPTION\n", "Scale to (number, required) Makes it larger.")
	Contains(t, s.CLI("get", "operations", "a"), "items:\n", "form:")
	web, network := ciAt(s, "thing.web"), ciAt(s, "thing.network")
	Contains(t, table(s, "get relations "+web.Text("id")), "PARENT PARENT_CLASS RELATION CHILD CHILD_CLASS\n",
		web.Text("name")+" "+web.Text("class"), network.Text("name")+" "+network.Text("class"))
	Contains(t, s.CLI("get", "relations", web.Text("id")), "items:\n", "parent: ")
	history := table(s, "get history "+web.Text("id"))
	Contains(t, history, "AT ACTION ACTOR ORDER CHANGES\n", " created admin 1 address: thing.web\n")
	Lacks(t, "the history", history, s.Stack("a").Text("id"), `"from"`)

	s.SQL(`INSERT INTO unsettled SELECT id, 'thing.lost', stack_id, '', 'begun' FROM orders`)
	Equal(t, table(s, "get unsettled a"), "ADDRESS PHASE ID ORDER\nthing.lost begun - 1")
	Contains(t, s.CLI("get", "unsettled", "a", "-o", "json"), s.Get("/orders/1").Text("id"))

	s.Apply("{kind: ServiceAccount, name: other, cloud: local}")
	Contains(t, table(s, "get form app --account other"), "Account other")
	Lacks(t, "the form in one account", table(s, "get form app --account other"), "Account local")
	s.Apply("{kind: Credential, name: key, type: shop, fields: {key: hush-hush}}")
	Lacks(t, "a credential's test", s.CLI("credential", "test", "key"), "fields")
}

func TestOrdersAreFoundByWhatTheyNeedAndAnUpdateIsBasedOnOne(t *testing.T) {
	s := Start(t)
	s.Publish("app", FakeTemplate(t, linked))
	s.Order("app", "a", nil, "succeeded")
	s.CLI("update", "a", "--set", "note=two", "--based-on", "1")
	Contains(t, s.CLIFails("update", "a", "--set", "note=three", "--based-on", "1"), "has moved on")
	s.Order("app", "b", Object{"note": "break"}, "failed")
	s.Order("app", "c", Object{"note": "break"}, "failed")
	s.Apply("{kind: Policy, name: ask, stage: order, action: require_approval}")
	dana := s.User("dana", "requester")
	dana.Order("app", "d", nil, "awaiting_approval")
	for flags, want := range map[string]string{
		"--attention": "4 3", "--attention --limit 1": "4", "--attention --stack b": "3", "--awaits-me": "5",
	} {
		var numbers []string
		for _, line := range strings.Split(table(s, "get orders "+flags), "\n")[1:] {
			numbers = append(numbers, strings.Fields(line)[0])
		}
		Equal(t, flags+": "+strings.Join(numbers, " "), flags+": "+want)
	}
	Contains(t, dana.CLIFails("get", "state", "d"), "you may not read a stack's state: that needs the role operator")
	Contains(t, dana.CLIFails("order", "app", "--stack", "e", "--on-behalf-of", "admin"), "you may not order on behalf of")
}

func TestDeleteAndPublishSayWhatTheyDid(t *testing.T) {
	s := Start(t)
	dir := FakeTemplate(t, Says("one"))
	Lacks(t, "a first publish", s.CLI("publish", dir, "--name", "app"), "The template has")
	Contains(t, s.CLI("publish", dir, "--name", "app"), "The template has not changed")
	Rewrite(t, dir, FakeFile, Says("two"))
	Contains(t, s.CLI("publish", dir, "--name", "app"), "The template has a new version: sha256:")

	Equal(t, s.CLI("delete", "item", "app"), "CatalogItem app deleted\n")
	Contains(t, table(s, "get items --deleted"), "\napp app .")
	s.Operation("Scale", Step("deploy", nil, nil))
	Equal(t, s.CLI("delete", "block", "Local Datacenter"),
		"ResourceBlock Local Datacenter deleted\nThe one that cmpd ships with has taken its place.\n")
}

func TestASecretInAnotherEnginesAddressIsMasked(t *testing.T) {
	s := Start(t)
	s.Publish("app", FakeTemplate(t, `
variables: [{name: password, type: string, sensitive: true}]
---
resources: [{name: user, key: {{json .password}}}, {name: web, depends_on: ['thing.user[{{json .password}}]']}]`))
	s.Order("app", "a", Object{"password": "canary-in-a-key"}, "succeeded")
	Equal(t, len(s.CIs("stack=a", "address")), "2")
	s.Hidden("canary-in-a-key")
}
