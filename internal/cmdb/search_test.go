package cmdb

import (
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

func searchFixture(t testing.TB) fixture {
	f := newFixture(t)
	f.report(Report{StackID: f.newStack()}, `[
		{"vm_instance": {"attributes": {"object_id": "i-1", "name": "Web1", "cpus": "2", "state": "on", "tags": {"DOMAIN": "a.b", "k8s.io/role": "Node", "n": "7"}},
			"references": {"cloud_subnet": {"attributes": {"object_id": "s-1", "name": "front"}, "references": {"network": {"attributes": {"object_id": "n-1", "cidr": "10.0.0.0/8"}}}}}}},
		{"vm_instance": {"attributes": {"object_id": "i-2", "name": "web_2", "cpus": 10, "state": "off", "u_weight": 1.5}}},
		{"vm_instance": {"attributes": {"object_id": "i-3", "name": "db^100%", "tainted": true, "terminated_on": "2026-01-02T03:04:05Z"}}}]`)
	return f
}

func TestEncodedQueries(t *testing.T) {
	f := searchFixture(t)
	for query, want := range map[string]string{
		"": "123", "name=WEB1": "1", "state!=on": "23", "cpus=02": "1", "cpus>2": "2", "cpus<=10": "12",
		"cpusBETWEEN3@10": "2", "name<web": "3",
		"nameLIKE_": "2", "nameLIKE%": "3", "nameNOT LIKEweb": "3", "nameSTARTSWITHwe": "12",
		"nameENDSWITH1": "1", "name=db^^100%": "3",
		"stateINon,OFF": "12", "stateNOT INon": "23", "cpusIN2, 3": "1", "stateISEMPTY": "3",
		"cpusISNOTEMPTY": "12", "state=": "3", "tainted=true": "3",
		"state=on^ORstate=off^cpus=10": "2", "state=on^NQcpus=10^EQ": "12", "ORDERBYDESCcpus": "213",
		"nameLIKEb^ORDERBYstate^ORDERBYname": "321",
		"tags.DOMAIN=A.B":                    "1", "tags.k8s.io/role=node": "1", "tags.n=7": "1", "tags.n>10": "",
		"u_weight=1.5": "2", "u_weight>1": "2",
		"cloud_subnet.name=front": "1", "cloud_subnet.network.cidrSTARTSWITH10.": "1",
		"cloud_subnet.name!=front": "23", "cloud_subnet.nameISEMPTY": "23",
		"ORDERBYDESCcloud_subnet.network.cidr": "123", "sys_created_on>2020-01-01": "123",
		"name=x' OR '1'='1": "", "name=$1?": "",
		"sys_class_nameINSTANCEOFcmdb_ci":         "123",
		"sys_class_nameINSTANCEOFcmdb_ci_network": "", "terminated_on=2026-01-02": "3",
	} {
		records, err := f.Search(t.Context(), f.pool, Search{
			Caller: auth.Server, Table: "vm_instance", Query: query, Limit: 10,
		})
		got := ""
		for _, record := range records {
			got += strings.TrimPrefix(jsonval.Text(record["object_id"]), "i-")
		}
		if got != want || err != nil {
			t.Errorf("%s found %q, %v; want %q", query, got, err, want)
		}
	}
	if count, err := f.Count(t.Context(), f.pool, Search{
		Caller: auth.Server, Table: RootClass, Query: "cpus>0^ORcidrISNOTEMPTY",
	}); count != 3 {
		t.Errorf("the root class has %d such CIs: %v", count, err)
	}
	for query, want := range map[string]string{
		"nam!=x": `did you mean "name"`, "name": "not a field, an operator and a value",
		"=x": "not a field", "cpus=many": "of type integer",
		"cpusBETWEEN1": "low@high", "stateISEMPTYx": "takes no value",
		"^ORstate=on": "no condition stands before", "ORDERBY": "names no field",
		"ORDERBYnope": "no column", "name.x=1": "nothing follows it", "cloud_subnet.nope=1": "no column",
		"name=javascript:gs.getUserID()": "no JavaScript",
		"name<>a":                        "the operators are", "name==a": "the operators are",
		"nameCHANGESTOx": "not a field", strings.Repeat("name=a^", 300): "200 terms",
	} {
		if _, err := f.Search(t.Context(), f.pool, Search{
			Caller: auth.Server, Table: "vm_instance", Query: query,
		}); fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gave %v, want %s", query, err, want)
		}
	}
}

// A query either runs or is refused as the caller's mistake. It never makes bad SQL.
func FuzzEncodedQuery(f *testing.F) {
	for _, seed := range []string{
		"name=a^ORcpus>1^NQtags.aINx,y^ORDERBYDESCname^EQ", "cloud_subnet.network.cidrNOT LIKE^^",
		"cpusBETWEEN1@2", "sys_id=\xff", "tags=[1]",
	} {
		f.Add(seed)
	}
	fixture := searchFixture(f)
	f.Fuzz(func(t *testing.T, query string) {
		_, err := fixture.Search(t.Context(), fixture.pool, Search{
			Caller: auth.Server, Table: "vm_instance", Query: query, Limit: 1,
		})
		if err != nil && fault.CodeOf(err) != fault.Invalid {
			t.Fatal(err)
		}
	})
}
