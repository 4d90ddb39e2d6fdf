package hooks

import "testing"

func FuzzParseEvent(f *testing.F) {
	f.Add([]byte(`{"action": "opened", "ref": "r", "repository": {"id": 1, "ssh_url": "git@h:a.git"}, "pull_request": {"updated_at": "2026-03-01T08:00:00Z"}}`))
	f.Add([]byte(`payload={"project": {"web_url": "https://h/a"}, "object_attributes": {"iid": 1, "updated_at": "2026-03-01 08:00:00 UTC"}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, d := range []Delivery{{GitHubEvent: "pull_request", Body: body}, {GitLabEvent: "Merge Request Hook", Body: body}} {
			if e, err := parseEvent(d); err == nil && (e.change == nil || e.repository.isAt("https://elsewhere.invalid/none")) {
				t.Errorf("it gave %+v", e)
			}
		}
	})
}
