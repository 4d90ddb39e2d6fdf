package processors

import (
	"fmt"
	"testing"

	"cmpd/internal/driver"
)

func TestAnObjectNeedsOnlyTheInstancesThatItDirectlyUses(t *testing.T) {
	object := func(address, id, holds string, dependencies ...string) driver.Resource {
		return driver.Resource{Address: address, ID: id, Attributes: map[string]any{"input": []any{holds}}, DependsOn: dependencies}
	}
	const subnets = "module.net.subnet.s"
	got := directNeeds([]driver.Resource{
		object("vpc.v", "v", ""),
		object(`module.net["a]\""].subnet.s[0]`, "s0", "v", "vpc.v"),
		object(`module.net["a]\""].subnet.s[1]`, "s1", "v", "vpc.v"),
		object("vm.by_id", "", "s1", subnets, "vpc.v"),
		object(`module.vms["a]\""].vm.by_key[0]`, "", "", subnets, "vpc.v"),
		object("lb.all", "", "", subnets, "gone.block"),
	})
	if want := "[[] [0] [0] [2] [1] [1 2]]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
