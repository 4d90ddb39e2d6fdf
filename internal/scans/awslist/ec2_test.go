package awslist

import (
	"encoding/xml"
	"slices"
	"testing"

	"cmpd/internal/platform/awsapi"
)

func TestAResourceTellsWhatItComesAndGoesWith(t *testing.T) {
	attached := func(isDeleted string) string {
		return "<attachmentSet><item><instanceId>i-1</instanceId><deleteOnTermination>" + isDeleted +
			"</deleteOnTermination></item></attachmentSet>"
	}
	const named, grouped = "<item><key>Name</key><value>n</value></item>",
		"<item><key>aws:autoscaling:groupName</key><value>web</value></item>"
	for _, c := range []struct{ kind, item, want string }{
		{"aws_ebs_volume", attached("true"), "i-1"},
		{"aws_ebs_volume", attached("false"), ""},
		{"aws_ebs_volume", "<attachmentSet/>", ""},
		{"aws_security_group", "<groupName>default</groupName><vpcId>vpc-1</vpcId>", "vpc-1"},
		{"aws_security_group", "<groupName>web</groupName><vpcId>vpc-1</vpcId>", ""},
		{"aws_instance", "<tagSet>" + named + grouped + "</tagSet>", "web"},
		{"aws_instance", "<tagSet>" + named + "</tagSet>", ""},
	} {
		var item awsapi.Element
		err := xml.Unmarshal([]byte("<item>"+c.item+"</item>"), &item)
		k := kinds[slices.IndexFunc(kinds, func(k kind) bool { return k.Name == c.kind })]
		if got := k.whole(item); err != nil || got != c.want {
			t.Errorf("%s comes with %q (%v), want %q", c.item, got, err, c.want)
		}
	}
}
