package cmdb

import (
	"fmt"
	"testing"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

func TestFindReachesPastItsSample(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	if _, err := f.pool.Exec(ctx, `
		INSERT INTO cis (
			id, class, name, object_id, stack_id, address, resource_type, resource_id, attributes, sources, retired)
		SELECT lpad(to_hex(n), 32, '0'), 'cmdb_ci_vm_instance', 'größe-' || n, 'i-' || md5(n::text), $1,
			'aws_instance.web[' || n || ']', '', '', jsonb_build_object('ip_address', '10.0.0.0'::inet + n), '{}', n = 7
		FROM generate_series(1, $2::int) n`, f.newStack(), sampleSize+300); err != nil {
		t.Fatal(err)
	}
	if _, err := f.pool.Exec(ctx, `
		UPDATE stacks SET owner = 'ann', group_name = 'many';
		INSERT INTO stacks (id, name, status, item, owner, group_name, account, account_id, location)
		SELECT md5(n::text), n, '', '', '', 'many', '', '', '' FROM generate_series(1, 200) n`); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		text, first string
		count       int
	}{
		{"10.0.0.25", "größe-25", 7}, // and 250 to 255
		{"AWS_instance.web[3]", "größe-3", 1},
		{"web[2299]", "größe-2299", 1},
		{"238a0b923820dcc509", "größe-1", 1},
		{"öße-2300", "größe-2300", 1},
		{"aws_", "", 20},
		{"10.0.0.7", "größe-7", 11}, // a retired one by the whole address, and 70 to 79
		{"web[7]", "", 0},
		{"aws_instance.db", "", 0},
	} {
		for _, caller := range []auth.Caller{auth.Server, {Name: "ann"}, {Name: "cat", Groups: []string{"many"}}} {
			cis, err := f.Find(ctx, caller, c.text, 20)
			if err != nil || len(cis) != c.count || c.first != "" && cis[0].Name != c.first {
				t.Errorf("%q found %d for %s, %v; want %d, and %q first", c.text, len(cis), caller.Name, err, c.count, c.first)
			}
		}
		if cis, err := f.Find(ctx, auth.Caller{Name: "bob"}, c.text, 20); len(cis) > 0 || err != nil {
			t.Errorf("%q found %d for a stranger, %v", c.text, len(cis), err)
		}
	}
	for query, want := range map[Query]string{
		{Text: "web[3]"}: "1 false", {Text: "aws_"}: "50 true", {Text: "ß"}: "50 true", {Text: "b[7]", Retired: true}: "1 false",
	} {
		list, err := f.List(ctx, auth.Server, query, postgres.Page{Limit: 50})
		if got := fmt.Sprint(len(list.Items), list.Next != ""); got != want || err != nil {
			t.Errorf("%+v listed %s, %v; want %s", query, got, err, want)
		}
	}
}
