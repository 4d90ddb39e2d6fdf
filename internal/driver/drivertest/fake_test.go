package drivertest

import (
	"testing"

	"cmpd/internal/driver"
)

const suitesTemplate = `variables:
  - {name: text, type: string, default: one}
  - {name: secret, type: string, default: unset, sensitive: true}
  - {name: fail, type: string, default: "no"}
  - {name: slow, type: string, default: "no"}
---
outputs: {text: {{json .text}}}
resources:
  - {name: note, input: {{json .text}}, secret: {{json .secret}}}
{{- if eq .fail "yes"}}
  - {name: failing, fails: as it was told}
{{- end}}
{{- if eq .slow "yes"}}
  - {name: slow}
{{- end}}`

func fakeSubject(cloud *Cloud, d driver.Driver) Subject {
	engine := d.Engines()[0]
	cloud.Hold("thing.slow")
	return Subject{
		Driver: d, Engine: engine, Path: "good", BrokenPath: "broken", Finish: func() { cloud.Release() },
		Files: map[string]string{
			"good/" + engine + ".yaml":   suitesTemplate,
			"broken/" + engine + ".yaml": "variables:\n  - name: a\n    type: a: b\n",
		},
	}
}

func TestTheFakeConforms(t *testing.T) {
	Conformance(t, func(*testing.T) Subject {
		cloud := NewCloud()
		return fakeSubject(cloud, Fake{Cloud: cloud, Executor: cloud.NewExecutor()})
	})
}

func TestTheFakeServiceConforms(t *testing.T) {
	Conformance(t, func(*testing.T) Subject {
		cloud := NewCloud()
		return fakeSubject(cloud, FakeService{Cloud: cloud})
	})
}
