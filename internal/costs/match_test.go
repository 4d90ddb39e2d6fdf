package costs_test

import (
	"net/url"
	"slices"
	"testing"

	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	. "cmpd/internal/server/servertest"
)

func TestAMatcherFindsWhatASearchDoes(t *testing.T) {
	s := Start(t)
	s.Apply("{kind: CIClass, name: u_box, attributes: {kind: string, cpus: integer, size: number, fast: boolean}}")
	s.Record("u_box", Object{"name": "bare"})
	s.Record("u_box", Object{"name": "Big", "kind": "M5.Large", "cpus": 16, "size": Number("1.50"), "fast": true,
		"tags": Object{"Tier": "Gold", "a.b": "10", "n": 2}})
	s.Record("u_box", Object{"name": "small", "kind": "t_3", "cpus": 2, "size": 20, "fast": false,
		"tags": Object{"tier": "iron", "a.b": "9", "n": ""}})
	matchers := &cmdb.Matchers{Schema: cmdb.Schema{}}
	for _, listed := range s.Get("/ci-classes?limit=1000").List("items") {
		class := &cmdb.Class{}
		defs.Decode(nil, "", listed.Any, class)
		matchers.Schema[class.Name] = class
	}
	for _, query := range []string{
		"", "kind=m5.large", "kind!=m5.large", "kind=", "kindISNOTEMPTY", "kindLIKE_", "kindNOT LIKElarge", "name=big",
		"kindSTARTSWITHM", "kindENDSWITH3", "kindINx, T_3", "kindNOT INt_3", "kind>n", "cpus=016", "cpus>2", "cpus<=2.5",
		"cpusIN2,3", "cpusBETWEEN2@15", "size=1.5", "size>=2e1", "fast=1", "fast!=true", "fast=false", "kindANYTHING",
		"cpus>=16", "tags.tier=gold", "tags.tier!=GOLD", "tags.TierLIKEol", "tags.tierLIKEo", "tags.tierISEMPTY",
		"tags.tierINgold,iron", "tags.a.b>9", "tags.n=2.0", "tags.nISEMPTY", "tagsISEMPTY",
		"sys_class_nameINSTANCEOFcmdb_ci", "cpus=2^ORcpus=16^fast=true", "cpus=2^fast=true^NQname=bare",
	} {
		var matched []string
		for _, ci := range s.Get("/cis?class=u_box").List("items") {
			attributes, _ := ci.At("attributes").Any.(Object)
			record := (&cmdb.CI{Class: "u_box", Name: ci.Text("name"), Attributes: attributes}).Record()
			if Must(matchers.For("u_box", query)).Match(record) == cmdb.Yes {
				matched = append(matched, ci.Text("name"))
			}
		}
		found := s.CIs("class=u_box&query="+url.QueryEscape(query), "name")
		if slices.Sort(found); !slices.Equal(found, slices.Sorted(slices.Values(matched))) {
			t.Errorf("%s finds %v, and matches %v", query, found, matched)
		}
	}
	planned := cmdb.Record{"kind": cmdb.Unknown{}, "cpus": Number("2"), "tags": cmdb.Unknown{}}
	for query, want := range map[string]cmdb.Answer{
		"kind=x": cmdb.Maybe, "tags.tier!=x": cmdb.Maybe, "kind=x^cpus=3": cmdb.No, "kind=x^ORcpus=2": cmdb.Yes,
	} {
		if got := Must(matchers.For("u_box", query)).Match(planned); got != want {
			t.Errorf("%s gives %v of what is not known", query, got)
		}
	}
}
