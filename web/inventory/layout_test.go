package inventory

import (
	"fmt"
	"testing"

	"cmpd/internal/cmdb"
)

func TestEachCIStandsRightOfWhatItNeedsAndACycleIsDrawnToo(t *testing.T) {
	cis := []*cmdb.CI{{ID: "vm"}, {ID: "subnet"}, {ID: "network"}, {ID: "a"}, {ID: "b"}}
	p := draw("", cis, []cmdb.Relation{
		{Type: cmdb.DependsOn, Parent: "vm", Child: "subnet"}, {Type: cmdb.DependsOn, Parent: "vm", Child: "network"},
		{Type: cmdb.Contains, Parent: "network", Child: "subnet"},
		{Type: cmdb.DependsOn, Parent: "a", Child: "b"}, {Type: cmdb.DependsOn, Parent: "b", Child: "a"},
	})
	got, taken := "", map[[2]int]bool{}
	for _, n := range p.nodes {
		got += fmt.Sprint(n.id, n.column, " ")
		taken[[2]int{n.x, n.y}] = true
	}
	if want := "vm2 subnet1 network0 a2 b1 "; got != want || len(taken) != len(cis) || len(p.edges) != 4 {
		t.Errorf("got %q on %d places with %d lines, want %q", got, len(taken), len(p.edges), want)
	}
}
