package defs_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestAnApplyPrunesOnlyWhatItsSetHadAndLacks(t *testing.T) {
	s := Start(t)
	const kept, group, user = "{kind: Group, name: kept}\n", "---\n{kind: Group, name: gone}\n", "---\n{kind: User, name: u, groups: [gone]}\n"
	apply := func(yaml string, flags ...string) []string {
		return append([]string{"apply", "-f", Write(t, "all.yaml", yaml)}, flags...)
	}
	s.CLI(apply(kept+group+user, "--set", "ours")...)
	s.CLI(apply("{kind: Group, name: theirs}", "--set", "theirs")...)
	s.Apply("{kind: User, name: by-hand, groups: [gone]}")
	Contains(t, s.CLIFails(apply(kept, "--prune")...), "--set")
	Contains(t, s.CLIFails(apply(kept, "--set", "ours", "--prune")...), "in use by User by-hand")
	s.Get("/users/u")
	s.CLI("delete", "user", "by-hand")
	Contains(t, s.CLI(apply(kept, "--set", "ours", "--prune", "--dry-run")...), "Group gone would be deleted")
	Contains(t, s.CLI(apply(kept, "--set", "ours", "--prune")...), "User u is no longer in the set", "Group gone deleted")
	Equal(t, s.Get("/groups").Column("items", "name"), "kept theirs")
	s.Expect(422, "POST /apply", Object{"definitions": []Object{}, "set": "ours", "prune": true}, "the whole set")
}

func TestAllDefinitionsAreExportedWithoutSecretsAndApplyAgain(t *testing.T) {
	s := Start(t)
	s.User("hush-user", "requester", "hush-group")
	s.Apply(OthersDefinitions)
	all := s.CLI("get", "all", "-o", "yaml")
	Contains(t, all, "kind: Blueprint", "kind: Credential", "name: hush-user")
	Lacks(t, "the export", all, "made-up-key", "AWS Datacenter")
	Lacks(t, "applying it again", s.Apply(all), "updated", "created")
}
