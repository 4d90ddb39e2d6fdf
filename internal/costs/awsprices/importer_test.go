package awsprices_test

import (
	"os"
	"strings"
	"testing"

	"cmpd/internal/costs/awsprices"
)

// All prices here and in testdata are made up. Those of 9 are what must be left out.
const wanted = `kind: PriceList
name: "aws"
description: "On-demand prices, with Linux on instances, from MadeUp 2000-01-01T00:00:00Z."
currency: "USD"
priority: -1
prices:
  - {class: cloud_database, location: "eu-west-1", query: "instance_type=db.t3.micro^engine=postgres^multi_az!=true", hourly: 6}
  - {class: cloud_database, location: "eu-west-1", query: "instance_type=db.t3.micro^engine=postgres^multi_az=true", hourly: 7}
  - {class: cloud_database, location: "eu-west-1", query: "engine=postgres^storage_type=gp3^multi_az!=true", extra: storage, per: size_gb, monthly: 0.25, without: "any extra IOPS or throughput"}
  - {class: cloud_database, location: "eu-west-1", query: "engineINmysql,postgres,mariadb", extra: storage, unpriced: true}
  - {class: cloud_load_balancer, location: "eu-west-1", query: "type=application^NQtypeISEMPTY^resource_type=AWS::ElasticLoadBalancingV2::LoadBalancer", hourly: 5}
  - {class: nat_gateway, location: "eu-west-1", hourly: 4}
  - {class: storage_volume, location: "eu-west-1", query: "storage_type=gp3", per: size_gb, monthly: 0.5, without: "any extra IOPS or throughput"}
  - {class: vm_instance, location: "eu-west-1", query: "instance_type=t3.micro", hourly: 1, without: "its root volume"}
  - {class: vm_instance, location: "us-east-1", query: "instance_type=t3.micro", hourly: 2, without: "its root volume"}
`

func sample(t *testing.T, format string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/made-up." + format)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// outcome is the warnings and the list, or else the error.
func outcome(importer awsprices.Importer, files ...string) string {
	for _, file := range files {
		if err := importer.Read(strings.NewReader(file)); err != nil {
			return err.Error()
		}
	}
	list, warnings, err := importer.List("aws")
	if err != nil {
		return err.Error()
	}
	var text strings.Builder
	awsprices.WriteYAML(&text, list)
	return strings.Join(warnings, "") + text.String()
}

func TestBothFormatsGiveTheSameList(t *testing.T) {
	for _, format := range []string{"csv", "json"} {
		file := sample(t, format)
		for _, saved := range []string{file, "\ufeff" + strings.ReplaceAll(file, "\n", "\r\n")} {
			if got := outcome(awsprices.Importer{System: "Linux"}, saved, saved); got != wanted {
				t.Errorf("%s gave:\n%s", format, got)
			}
		}
	}
}

func TestChoicesAndFaultsAreNamed(t *testing.T) {
	csv, json, linux := sample(t, "csv"), sample(t, "json"), awsprices.Importer{System: "Linux"}
	for want, got := range map[string]string{
		`"instance_type=t3.micro", hourly: 3,`: outcome(awsprices.Importer{System: "windows"}, csv),
		"the files have linux, windows":        outcome(awsprices.Importer{System: "Plan 9"}, csv),
		"prices:\n  - {class: vm_instance":     outcome(awsprices.Importer{System: "Linux", Regions: []string{"us-east-1"}}, json),
		`no price in the region "mars-1"`:      outcome(awsprices.Importer{System: "Linux", Regions: []string{"mars-1"}}, csv),
		"left unpriced: eu-west-1 nat_gateway": outcome(linux, csv, strings.Replace(csv, `"4.0`, `"4.1`, 1)),
		`line 7: the price "1,0000000000"`:     outcome(linux, strings.Replace(csv, `"1.0`, `"1,0`, 1)),
		`a price is in "CNY" and others in`:    outcome(linux, csv, strings.ReplaceAll(json, "USD", "CNY")),
		"it is cut short":                      outcome(linux, json[:len(json)-3]),
		"it is damaged or cut short":           outcome(linux, csv[:len(csv)-20]),
		"something follows its end":            outcome(linux, json+json),
		"it is not an offer file":              outcome(linux, `{"offers": {}}`),
		"with commas":                          outcome(linux, ""),
		`no column "Region Code"`:              outcome(linux, strings.Replace(csv, "Region Code", "Other", 1)),
		"it has no on-demand price":            outcome(linux, strings.ReplaceAll(csv, "OnDemand", "Reserved")),
		"an entry is longer than 4 MB":         outcome(linux, csv+`"`+strings.Repeat("x\n", 3<<20)),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}
