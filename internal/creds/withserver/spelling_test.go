package withserver

import (
	"fmt"
	"testing"

	. "cmpd/internal/server/servertest"
)

const keys = `
{kind: Credential, name: aws, type: aws, fields: {access_key: a, secret_key: b}}
---
{kind: Credential, name: azure, type: azure, fields: {tenant_id: a, client_id: b, client_secret: c}}`

func account(cloud, id, location string) string {
	return fmt.Sprintf("{kind: ServiceAccount, name: %s, cloud: %[1]s, credential: %[1]s, account_id: %q, locations: [%q]}",
		cloud, id, location)
}

func TestAnAccountIsSpeltAsItsCloudSpellsIt(t *testing.T) {
	s := Start(t)
	s.Apply(keys)
	s.Refused(account("aws", "1234-5678-9012", "us-east-1 eu-west-1"), "write 123456789012", "is not one location")
	s.Refused(account("azure", "id", "westeurope,northeurope"), "is not one location")
	s.Apply(account("azure", "id", "West Europe"))
	for id, warned := range map[string]int{"123456789012": 0, "12345678901": 1} {
		applied := s.Expect(200, "POST /apply", Object{"definitions": []Object{{
			"kind": "ServiceAccount", "name": "a", "cloud": "aws", "credential": "aws", "account_id": id,
			"locations": []string{"us-east-1"},
		}}})
		Equal(t, len(applied.List("items.0.warnings")), fmt.Sprint(warned))
	}
}

func TestAMisspeltAccountThatIsStoredStillApplies(t *testing.T) {
	s := Start(t)
	s.Apply(keys)
	// Under a mapping that names no provider, no spelling is checked.
	misspelt := account("aws", "1234-5678-9012", "us-east-1 eu-west-1")
	s.Apply("{kind: CredentialMapping, name: aws, block: AWS Datacenter}\n---\n" + misspelt)
	s.Expect(204, "DELETE /credential-mappings/aws", nil)
	Contains(t, s.Apply(misspelt), "unchanged")
	s.Refused(account("aws", "1234-5678-9012", "a b"), "is not one location")
}
