package withserver

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

// No Terraform runs here, so each order fails. By then it shows what the engine would be given.
func TestEachShippedMappingFillsItsProvidersArguments(t *testing.T) {
	s := Start(t)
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
		fields, filled := Object{}, Object{"region": "north"}
		template, arguments := `variable "region" {}`, ""
		for _, field := range c.fields {
			fields[field], filled["my_"+field] = "canary-"+field, "(sensitive)"
			template += fmt.Sprintf("\nvariable \"my_%s\" {}", field)
			arguments += fmt.Sprintf("%s = \"${var.my_%[1]s}\"\n", field)
		}
		s.Expect(201, "PUT /credentials/"+c.cloud, Object{"type": c.cloud, "fields": fields})
		s.Expect(201, "PUT /service-accounts/"+c.cloud,
			Object{"cloud": c.cloud, "account_id": c.cloud, "credential": c.cloud, "locations": []string{"north"}})
		s.Publish(c.cloud, Write(t, "main.tf", fmt.Sprintf("%s\nprovider %q {\n%s}", template, c.provider, arguments)))
		Equal(t, s.Get("/catalog-items/"+c.cloud+"/form").At("properties"), "{}")

		supplied := s.Order(c.cloud, c.cloud, nil, "failed").At("steps.0.parameters.ProviderParameters")
		Equal(t, supplied.At("variables"), jsonval.Text(filled))
		Equal(t, slices.Sorted(maps.Keys(supplied.At("env").Any.(Object))), jsonval.Text(c.want))
		Equal(t, s.CIs("class="+c.class, "object_id"), `["north"]`)
	}
	s.Hidden("canary-")
}
