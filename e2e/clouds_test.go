package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"cmpd/internal/format/jsonval"
)

// Nothing here stands in for these clouds, so each order ends at its missing provider. By then it shows what the engine would be given.
func TestEachShippedMappingFillsItsProvidersArguments(t *testing.T) {
	s := start(t)
	for _, c := range []struct {
		cloud, provider, class string
		fields, want           []string
	}{
		{
			"azure", "azurerm", "cmdb_ci_azure_datacenter",
			[]string{"subscription_id", "tenant_id", "client_id", "client_secret"},
			[]string{"ARM_CLIENT_ID", "ARM_CLIENT_SECRET", "ARM_SUBSCRIPTION_ID", "ARM_TENANT_ID"},
		},
		{
			"google", "google", "cmdb_ci_google_datacenter",
			[]string{"credentials", "project"},
			[]string{"GOOGLE_CREDENTIALS", "GOOGLE_PROJECT", "GOOGLE_REGION"},
		},
		{
			"vsphere", "vsphere", "cmdb_ci_vcenter_datacenter",
			[]string{"user", "password", "vsphere_server"},
			[]string{"VSPHERE_PASSWORD", "VSPHERE_SERVER", "VSPHERE_USER"},
		},
		{"ibm", "ibm", "cmdb_ci_ibm_datacenter", []string{"ibmcloud_api_key"}, []string{"IC_API_KEY", "IC_REGION"}},
	} {
		fields, filled := object{}, object{"region": "north"}
		template, arguments := `variable "region" {}`, ""
		for _, field := range c.fields {
			fields[field], filled["my_"+field] = "canary-"+field, "(sensitive)"
			template += fmt.Sprintf("\nvariable \"my_%s\" {}", field)
			arguments += fmt.Sprintf("%s = \"${var.my_%[1]s}\"\n", field)
		}
		s.expect(201, "PUT /credentials/"+c.cloud, object{"type": c.cloud, "fields": fields})
		s.expect(201, "PUT /service-accounts/"+c.cloud, object{"cloud": c.cloud, "account_id": c.cloud, "credential": c.cloud, "locations": []string{"north"}})
		s.publish(c.cloud, write(t, "main.tf", fmt.Sprintf("%s\nprovider %q {\n%s}", template, c.provider, arguments)))
		equal(t, s.get("/catalog-items/"+c.cloud+"/form").at("properties"), "{}")

		supplied := s.order(c.cloud, c.cloud, nil, "failed").at("steps.0.parameters.ProviderParameters")
		equal(t, supplied.at("variables"), jsonval.Text(filled))
		equal(t, slices.Sorted(maps.Keys(supplied.at("env").any.(object))), jsonval.Text(c.want))
		equal(t, s.cis("class="+c.class, "object_id"), `["north"]`)
	}
	s.hidden("canary-")
}
