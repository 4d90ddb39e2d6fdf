package inventory

import (
	"cmp"
	"slices"
	"strings"

	"cmpd/internal/cmdb"
	"cmpd/web/ui"
)

var acronyms = map[string]string{
	"vm": "VM", "aws": "AWS", "ibm": "IBM", "nic": "NIC", "os": "OS", "dns": "DNS", "ip": "IP",
	"iam": "IAM", "nat": "NAT", "vcenter": "vCenter",
	"cmp": "Other", "api": "API", "ipaddress": "IP address",
	"acl": "ACL", "dhcp": "DHCP", "ecs": "ECS", "lb": "LB", "pvt": "private",
}

// className gives a class in words.
func className(class string) string {
	if class == cmdb.RootClass {
		return "All classes"
	}
	words := strings.Split(strings.TrimPrefix(class, cmdb.RootClass+"_"), "_")
	for i, word := range words {
		words[i] = cmp.Or(acronyms[word], word)
		if i == 0 && acronyms[word] == "" {
			words[i] = ui.Sentence(word)
		}
	}
	return strings.Join(words, " ")
}

var classIcons = [][2]string{
	{"account", "key"}, {"datacenter", "cloud"}, {"zone", "cloud"}, {"security", "shield"},
	{"instance", "server"}, {"object_storage", "bucket"},
	{"database", "database"}, {"volume", "database"}, {"network", "network"}, {"subnet", "network"},
	{"nic", "network"}, {"balancer", "graph"},
	{"key", "key"}, {"template", "file"}, {"function", "code"},
}

func classIcon(class string) string {
	for _, pair := range classIcons {
		if strings.Contains(class, pair[0]) {
			return pair[1]
		}
	}
	return "box"
}

// below lists the classes whose parent is this one, by their words.
func below(schema cmdb.Schema, parent string) (classes []string) {
	for name, class := range schema {
		if name != cmdb.RootClass && cmp.Or(class.Parent, cmdb.RootClass) == parent {
			classes = append(classes, name)
		}
	}
	slices.SortFunc(classes, func(a, b string) int {
		return cmp.Compare(strings.ToLower(className(a)), strings.ToLower(className(b)))
	})
	return classes
}
