package e2e

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

const shelfCanary = "canary-5c4b3a-shelf-token"

// The mirror outlives each test, so it can't be a TempDir. It stays in the checkout, where the
// next run finds it up to date and saves the linking.
var buildShelf = sync.OnceValues(func() (string, error) {
	mirror := must(filepath.Abs("../bin/shelf-mirror"))
	build := exec.Command("../examples/storage/build", mirror)
	build.Env = append(os.Environ(), quickBuild...)
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the shelf provider: %w\n%s", err, out)
	}
	return mirror, nil
})

// shelfMirror gives a folder for --provider-dir that holds the provider of examples/storage. Tests share it, and must not change it.
func shelfMirror(t testing.TB) string {
	t.Helper()
	mirror, err := buildShelf()
	if err != nil {
		t.Fatal(err)
	}
	return mirror
}

// shelf is the root folder of a shelf cloud.
type shelf string

// useShelf applies examples/storage, with its account on a new, empty shelf.
func (s *server) useShelf() shelf {
	s.t.Helper()
	root := write(s.t, "token", shelfCanary+"\n")
	maps.Copy(s.clientEnv, map[string]string{"SHELF_ROOT": root, "SHELF_TOKEN": shelfCanary})
	s.cli("apply", "-f", "../examples/storage")
	return shelf(root)
}

func (root shelf) path(name string) string { return filepath.Join(string(root), name) }

// buckets gives the quota of each bucket on disk, by its id.
func (root shelf) buckets() object {
	quotas := object{}
	for _, dir := range must(filepath.Glob(root.path("*/*"))) {
		quotas[must(filepath.Rel(string(root), dir))] = strings.TrimSpace(string(must(os.ReadFile(filepath.Join(dir, ".quota_gb")))))
	}
	return quotas
}

// whereabouts describes each live CI of a stack by its name, and by the CIs that it is hosted on.
func (s *server) whereabouts(stack string) []string {
	s.t.Helper()
	described := []string{}
	for _, ci := range s.get("/cis?stack=" + stack).list("items") {
		described = append(described, strings.TrimPrefix(ci.text("class"), "cmdb_ci_")+" "+ci.text("name")+s.hostsOf(ci.text("id")))
	}
	slices.Sort(described)
	return described
}

func (s *server) hostsOf(id string) (text string) {
	for _, relation := range s.get("/cis/" + id + "/relations").list("items") {
		if relation.text("type") == "Hosted on::Hosts" && relation.text("parent") == id {
			host := s.get("/cis/" + relation.text("child"))
			text += " on " + strings.TrimPrefix(host.text("class"), "cmdb_ci_") + " " + host.text("object_id") + s.hostsOf(host.text("id"))
		}
	}
	return text
}

func (s *server) formFields(item string) []string {
	s.t.Helper()
	return slices.Sorted(maps.Keys(s.get("/catalog-items/" + item + "/form").at("properties").any.(object)))
}

func TestStorageExampleAddsACloudWithDefinitionsAlone(t *testing.T) {
	s := start(t, "--provider-dir", shelfMirror(t))
	root := s.useShelf()
	equal(t, s.formFields("bucket"), `["name","quota_gb"]`)

	s.cli("order", "bucket", "--stack", "photos", "--location", "cellar", "--set", "name=photos")
	equal(t, root.buckets(), `{"cellar/photos":"10"}`)
	equal(t, s.stack("photos").at("outputs"), `{"bucket_id":"cellar/photos"}`)
	equal(t, s.whereabouts("photos"), `["cloud_object_storage photos on logical_datacenter cellar on cloud_service_account shelf-1"]`)
	equal(t, s.cis("stack=photos", "object_id"), `["cellar/photos"]`)
	equal(t, s.get("/stacks/photos/revisions").at("items.0.providers"), `{"example.com/cmpd/shelf":"1.0.0"}`)
	ci := "/cis/" + s.cis("stack=photos", "id")[0]
	equal(t, s.get(ci).at("attributes.size_gb"), "10")

	rewrite(t, string(root), "cellar/photos/cat.jpg", "a cat")
	s.cli("update", "photos", "--set", "quota_gb=50")
	equal(t, root.buckets(), `{"cellar/photos":"50"}`)
	equal(t, s.get(ci).at("attributes.size_gb"), "50")

	// The provider reads the disk, and so sees what was changed behind its back.
	rewrite(t, string(root), "cellar/photos/.quota_gb", "1")
	s.update("photos", nil, "succeeded")
	equal(t, root.buckets(), `{"cellar/photos":"50"}`)

	contains(t, s.cliFails("order", "bucket", "--stack", "twin", "--location", "cellar", "--set", "name=photos"), "the bucket cellar/photos exists already")
	contains(t, s.cliFails("destroy", "photos"), "the bucket cellar/photos is not empty: it holds cat.jpg")
	equal(t, s.cis("stack=photos", "name"), `["photos"]`)
	if err := os.Remove(root.path("cellar/photos/cat.jpg")); err != nil {
		t.Fatal(err)
	}
	s.destroy("photos")
	equal(t, root.buckets(), "{}")
	equal(t, s.get(ci).at("attributes.state"), "terminated")
	s.hidden(shelfCanary)
}

func TestStorageExampleNeedsTheRightToken(t *testing.T) {
	s := start(t, "--provider-dir", shelfMirror(t))
	root := s.useShelf()
	const rotated = "canary-0f1e2d-rotated-token"
	rewrite(t, string(root), "token", rotated)

	request := object{"item": "bucket", "stack": "logs", "location": "attic", "parameters": object{"name": "logs"}}
	order := s.await(s.expect(202, "POST /orders", request).value, "failed")
	contains(t, order.text("error"), "the token is wrong")
	equal(t, root.buckets(), "{}")
	equal(t, s.cis("class=cloud_object_storage", "name"), "[]")

	s.clientEnv["SHELF_TOKEN"] = rotated
	s.cli("apply", "-f", "../examples/storage")
	s.retry(order, "succeeded")
	equal(t, root.buckets(), `{"attic/logs":"10"}`)
	s.hidden(shelfCanary, rotated)
}

// Each version is prepared apart, so all six race to put the provider into an empty store, and to run it from there.
func TestParallelFirstOrdersShareTheProviderStore(t *testing.T) {
	const orders = 6
	s := start(t, "--provider-dir", shelfMirror(t), "--workers", "0")
	root := s.useShelf()
	var placed []value
	for i := range orders {
		name := fmt.Sprint("v", i+1)
		// With no provider block, the token and the region go through the environment.
		s.publish(name, write(t, "main.tf", fmt.Sprintf(`
terraform {
  required_providers {
    shelf = { source = "example.com/cmpd/shelf" }
  }
}
resource "shelf_bucket" "main" {
  name     = %q
  quota_gb = %d
}`, name, i+1)))
		placed = append(placed, s.expect(202, "POST /orders", object{"item": name, "stack": name, "location": "attic"}).value)
	}

	// The orders have waited for workers, so that they all start together.
	s.stop()
	s.args = append(s.args, "--workers", fmt.Sprint(orders))
	s.launch()
	for _, order := range placed {
		s.await(order, "succeeded")
	}
	equal(t, root.buckets(), `{"attic/v1":"1","attic/v2":"2","attic/v3":"3","attic/v4":"4","attic/v5":"5","attic/v6":"6"}`)
	equal(t, s.cis("class=cloud_object_storage", "name"), `["v1","v2","v3","v4","v5","v6"]`)
	equal(t, len(must(filepath.Glob(filepath.Join(s.dataDir(), "providers/example.com/cmpd/shelf/*/*/*")))), "1")
}

// Engines is in the name because the provider is installed with them.
func TestEnginesRunTheExternalDataExamplesScript(t *testing.T) {
	s := start(t, "--provider-dir", tool(t, "providers/plugins"))
	s.cli("apply", "-f", "../examples/external-data")

	s.order("team-host", "db", object{"name": "db1", "team": "data"}, "succeeded")
	equal(t, s.stack("db").at("outputs.tags"), `{"contact":"data@example.com","cost_center":"0725","name":"db1"}`)
	// A data source is no CI.
	equal(t, s.whereabouts("db"), `["cmp_resource terraform_data.host on logical_datacenter local on cloud_service_account local"]`)

	contains(t, s.update("db", object{"team": "sales"}, "failed").text("error"), "there is no team sales")
	s.update("db", object{"team": "web"}, "succeeded")
	equal(t, s.stack("db").at("outputs.tags"), `{"contact":"web@example.com","cost_center":"0410","name":"db1"}`)

	s.destroy("db")
	equal(t, s.cis("stack=db&retired=true", "name"), `["terraform_data.host"]`)
}

func TestWorkspacesExampleReadsEachItemsSettings(t *testing.T) {
	s := start(t)
	s.cli("apply", "-f", "../examples/workspaces")
	s.order("service-staging", "trial", object{"name": "shop"}, "succeeded")
	s.order("service-production", "live", object{"name": "shop"}, "succeeded")
	equal(t, s.stack("trial").at("outputs"), `{"hosts":["shop-1.staging.example.com"],"log_level":"debug","workspace":"staging"}`)
	equal(t, s.stack("live").at("outputs"),
		`{"hosts":["shop-1.example.com","shop-2.example.com","shop-3.example.com"],"log_level":"warn","workspace":"production"}`)
	equal(t, s.whereabouts("trial"), `["cmp_resource terraform_data.replica[0] on logical_datacenter local on cloud_service_account local"]`)
	equal(t, s.cis("stack=live", "name"), `["terraform_data.replica[0]","terraform_data.replica[1]","terraform_data.replica[2]"]`)

	// The same ids show that the update found the workspace's state.
	before := s.cis("stack=live", "id")
	s.update("live", object{"name": "store"}, "succeeded")
	equal(t, s.stack("live").at("outputs.hosts.2"), "store-3.example.com")
	equal(t, slices.Equal(s.cis("stack=live", "id"), before), "true")

	s.destroy("live")
	equal(t, s.cis("class=cmp_resource", "name"), `["terraform_data.replica[0]"]`)
	equal(t, len(s.cis("stack=live&retired=true", "id")), "3")
}

func TestMultiCloudExampleOnAWSAndShelf(t *testing.T) {
	s := startForAWS(t, "--provider-dir", shelfMirror(t))
	m := startMoto(t)
	s.useMoto(m)
	root := s.useShelf()
	s.cli("apply", "-f", "../examples/multi-cloud")
	// A second account, so that the key shows whose credential the alias got.
	m.owners.Store("WESTKEY", "210987654321")
	const westCanary = "canary-7a6b5c-west-secret"
	s.expect(201, "PUT /credentials/west", object{"type": "aws", "fields": object{"access_key": "WESTKEY", "secret_key": westCanary}})
	s.expect(201, "PUT /service-accounts/west", object{
		"cloud": "aws", "account_id": "210987654321", "credential": "west", "locations": []string{"eu-west-1"},
		"env": s.get("/service-accounts/dev").at("env").any,
	})
	equal(t, s.formFields("site"), `["name","platforms","size"]`)
	equal(t, s.get("/catalog-items/site/form").at("properties.platforms.items.enum"), `["aws","aws-west","shelf"]`)

	order := []string{
		"order", "site", "--stack", "shop", "--account", "dev", "--location", "us-east-1",
		"--provider", "aws.west=west/eu-west-1", "--provider", "shelf=storage/cellar", "--set", "name=shop", "--set", "size=medium",
	}
	contains(t, s.cliFails(append(order, "--set", "platforms=[aws, azure]")...), "Each platform is aws, aws-west or shelf.")
	s.cli(append(order, "--set", "platforms=[aws, aws-west, shelf]")...)
	equal(t, m.takeSigners(), `["MAPPEDKEY in us-east-1","WESTKEY in eu-west-1"]`)
	ids := s.stack("shop").at("outputs.ids")
	contains(t, m.vpcs("us-east-1"), "<vpcId>"+ids.text("aws")+"<", "10.30.0.0/20")
	contains(t, m.vpcsOf("210987654321", "eu-west-1"), "<vpcId>"+ids.text("aws-west")+"<", "10.31.0.0/20")
	equal(t, ids.at("shelf"), "cellar/shop-files")
	equal(t, root.buckets(), `{"cellar/shop-files":"100"}`)
	const (
		bucket = `"cloud_object_storage shop-files on logical_datacenter cellar on cloud_service_account shelf-1"`
		east   = `"network shop on aws_datacenter us-east-1 on cloud_service_account 123456789012"`
		west   = `"network shop-west on aws_datacenter eu-west-1 on cloud_service_account 210987654321"`
	)
	equal(t, s.whereabouts("shop"), "["+bucket+","+east+","+west+"]")

	// Later orders name no provider: the stack remembers where each one works.
	s.cli("update", "shop", "--set", "platforms=[aws-west, shelf]")
	equal(t, s.whereabouts("shop"), "["+bucket+","+west+"]")
	s.destroy("shop")
	equal(t, m.takeSigners(), `["MAPPEDKEY in us-east-1","WESTKEY in eu-west-1"]`)
	equal(t, s.cis("stack=shop&retired=true", "name"), `["shop","shop-files","shop-west"]`)
	equal(t, root.buckets(), "{}")
	if left := m.vpcs("us-east-1") + m.vpcsOf("210987654321", "eu-west-1"); strings.Contains(left, ids.text("aws")) || strings.Contains(left, ids.text("aws-west")) {
		t.Error("moto still has a VPC")
	}
	s.hidden(awsCanary, westCanary, shelfCanary)
}
