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

	. "cmpd/internal/server/servertest"
)

const shelfCanary = "canary-5c4b3a-shelf-token"

// The mirror outlives each test, so it can't be a TempDir. It stays in the checkout, where the
// next run finds it up to date and saves the linking.
var buildShelf = sync.OnceValues(func() (string, error) {
	mirror := Must(filepath.Abs("../bin/shelf-mirror"))
	build := exec.Command("../examples/storage/build", mirror)
	build.Env = append(os.Environ(), withoutCgo)
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the shelf provider: %w\n%s", err, out)
	}
	return mirror, nil
})

// shelfMirror gives a folder for --provider-dir that holds the provider of examples/storage. Tests share it, and must
// not change it.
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
func useShelf(s *Server) shelf {
	s.T.Helper()
	root := Write(s.T, "token", shelfCanary+"\n")
	maps.Copy(s.ClientEnv, map[string]string{"SHELF_ROOT": root, "SHELF_TOKEN": shelfCanary})
	s.CLI("apply", "-f", "../examples/storage")
	return shelf(root)
}

func (root shelf) path(name string) string { return filepath.Join(string(root), name) }

// buckets gives the quota of each bucket on disk, by its id.
func (root shelf) buckets() Object {
	quotas := Object{}
	for _, dir := range Must(filepath.Glob(root.path("*/*"))) {
		quotas[Must(filepath.Rel(string(root),
			dir))] = strings.TrimSpace(string(Must(os.ReadFile(filepath.Join(dir, ".quota_gb")))))
	}
	return quotas
}

// whereabouts describes each live CI of a stack by its name, and by the CIs that it is hosted on.
func whereabouts(s *Server, stack string) []string {
	s.T.Helper()
	described := []string{}
	for _, ci := range s.Get("/cis?stack=" + stack).List("items") {
		described = append(described, strings.TrimPrefix(ci.Text("class"), "cmdb_ci_")+" "+ci.Text("name")+
			hostsOf(s, ci.Text("id")))
	}
	slices.Sort(described)
	return described
}

func hostsOf(s *Server, id string) (text string) {
	for _, relation := range s.Get("/cis/" + id + "/relations").List("items") {
		if relation.Text("type") == "Hosted on::Hosts" && relation.Text("parent") == id {
			host := s.Get("/cis/" + relation.Text("child"))
			text += " on " + strings.TrimPrefix(host.Text("class"), "cmdb_ci_") + " " + host.Text("object_id") +
				hostsOf(s, host.Text("id"))
		}
	}
	return text
}

func TestStorageExampleAddsACloudWithDefinitionsAlone(t *testing.T) {
	s := StartProcess(t, "--provider-dir", shelfMirror(t))
	root := useShelf(s)
	Equal(t, s.FormFields("bucket"), `["name","quota_gb"]`)

	s.CLI("order", "bucket", "--stack", "photos", "--location", "cellar", "--set", "name=photos")
	Equal(t, root.buckets(), `{"cellar/photos":"10"}`)
	Equal(t, s.Stack("photos").At("outputs"), `{"bucket_id":"cellar/photos"}`)
	Equal(t, whereabouts(s, "photos"),
		`["cloud_object_storage photos on logical_datacenter cellar on cloud_service_account shelf-1"]`)
	Equal(t, s.CIs("stack=photos", "object_id"), `["cellar/photos"]`)
	Equal(t, s.Get("/stacks/photos/revisions").At("items.0.providers"), `{"example.com/cmpd/shelf":"1.0.0"}`)
	ci := "/cis/" + s.CIs("stack=photos", "id")[0]
	Equal(t, s.Get(ci).At("attributes.size_gb"), "10")

	Rewrite(t, string(root), "cellar/photos/cat.jpg", "a cat")
	s.CLI("update", "photos", "--set", "quota_gb=50")
	Equal(t, root.buckets(), `{"cellar/photos":"50"}`)
	Equal(t, s.Get(ci).At("attributes.size_gb"), "50")

	// The provider reads the disk, and so sees what was changed behind its back.
	Rewrite(t, string(root), "cellar/photos/.quota_gb", "1")
	s.Update("photos", nil, "succeeded")
	Equal(t, root.buckets(), `{"cellar/photos":"50"}`)

	Contains(t, s.CLIFails("order", "bucket", "--stack", "twin", "--location", "cellar", "--set", "name=photos"),
		"the bucket cellar/photos exists already")
	Contains(t, s.CLIFails("destroy", "photos"), "the bucket cellar/photos is not empty: it holds cat.jpg")
	Equal(t, s.CIs("stack=photos", "name"), `["photos"]`)
	if err := os.Remove(root.path("cellar/photos/cat.jpg")); err != nil {
		t.Fatal(err)
	}
	s.Destroy("photos")
	Equal(t, root.buckets(), "{}")
	Equal(t, s.Get(ci).At("attributes.state"), "terminated")
	s.Hidden(shelfCanary)
}

func TestStorageExampleNeedsTheRightToken(t *testing.T) {
	s := StartProcess(t, "--provider-dir", shelfMirror(t))
	root := useShelf(s)
	const rotated = "canary-0f1e2d-rotated-token"
	Rewrite(t, string(root), "token", rotated)

	request := Object{"item": "bucket", "stack": "logs", "location": "attic", "parameters": Object{"name": "logs"}}
	order := s.Await(s.Expect(202, "POST /orders", request).Value, "failed")
	Contains(t, order.Text("error"), "the token is wrong")
	Equal(t, root.buckets(), "{}")
	Equal(t, s.CIs("class=cloud_object_storage", "name"), "[]")

	s.ClientEnv["SHELF_TOKEN"] = rotated
	s.CLI("apply", "-f", "../examples/storage")
	s.Retry(order, "succeeded")
	Equal(t, root.buckets(), `{"attic/logs":"10"}`)
	s.Hidden(shelfCanary, rotated)
}

// Each version is prepared apart, so all six race to put the provider into an empty store, and to run it from there.
func TestParallelFirstOrdersShareTheProviderStore(t *testing.T) {
	const orders = 6
	s := startWatched(t, "--provider-dir", shelfMirror(t), "--workers", "0")
	root := useShelf(s)
	var placed []Value
	for i := range orders {
		name := fmt.Sprint("v", i+1)
		// With no provider block, the token and the region go through the environment.
		s.Publish(name, Write(t, "main.tf", fmt.Sprintf(`
terraform {
  required_providers {
    shelf = { source = "example.com/cmpd/shelf" }
  }
}
resource "shelf_bucket" "main" {
  name     = %q
  quota_gb = %d
}`, name, i+1)))
		placed = append(placed,
			s.Expect(202, "POST /orders", Object{"item": name, "stack": name, "location": "attic"}).Value)
	}

	// The orders have waited for workers, so that they all start together.
	s.Stop()
	s.Args = append(s.Args, "--workers", fmt.Sprint(orders))
	s.Launch()
	for _, order := range placed {
		s.Await(order, "succeeded")
	}
	Equal(t, root.buckets(),
		`{"attic/v1":"1","attic/v2":"2","attic/v3":"3","attic/v4":"4","attic/v5":"5","attic/v6":"6"}`)
	Equal(t, s.CIs("class=cloud_object_storage", "name"), `["v1","v2","v3","v4","v5","v6"]`)
	Equal(t, len(Must(filepath.Glob(filepath.Join(s.DataDir(), "providers/example.com/cmpd/shelf/*/*/*")))), "1")
}

// Engines is in the name because the provider is installed with them.
func TestEnginesRunTheExternalDataExamplesScript(t *testing.T) {
	s := StartProcess(t, "--provider-dir", tool(t, "providers/plugins"))
	s.CLI("apply", "-f", "../examples/external-data")

	s.Order("team-host", "db", Object{"name": "db1", "team": "data"}, "succeeded")
	Equal(t, s.Stack("db").At("outputs.tags"), `{"contact":"data@example.com","cost_center":"0725","name":"db1"}`)
	// A data source is no CI.
	Equal(t, whereabouts(s, "db"),
		`["cmp_resource terraform_data.host on logical_datacenter local on cloud_service_account local"]`)

	Contains(t, s.Update("db", Object{"team": "sales"}, "failed").Text("error"), "there is no team sales")
	s.Update("db", Object{"team": "web"}, "succeeded")
	Equal(t, s.Stack("db").At("outputs.tags"), `{"contact":"web@example.com","cost_center":"0410","name":"db1"}`)

	s.Destroy("db")
	Equal(t, s.CIs("stack=db&retired=true", "name"), `["terraform_data.host"]`)
}

func TestWorkspacesExampleReadsEachItemsSettings(t *testing.T) {
	s := StartProcess(t)
	s.CLI("apply", "-f", "../examples/workspaces")
	s.Order("service-staging", "trial", Object{"name": "shop"}, "succeeded")
	s.Order("service-production", "live", Object{"name": "shop"}, "succeeded")
	Equal(t, s.Stack("trial").At("outputs"),
		`{"hosts":["shop-1.staging.example.com"],"log_level":"debug","workspace":"staging"}`)
	Equal(t, s.Stack("live").At("outputs"),
		`{"hosts":["shop-1.example.com","shop-2.example.com","shop-3.example.com"],"log_level":"warn","workspace":"production"}`)
	Equal(t, whereabouts(s, "trial"),
		`["cmp_resource terraform_data.replica[0] on logical_datacenter local on cloud_service_account local"]`)
	Equal(t, s.CIs("stack=live", "name"),
		`["terraform_data.replica[0]","terraform_data.replica[1]","terraform_data.replica[2]"]`)

	// The same ids show that the update found the workspace's state.
	before := s.CIs("stack=live", "id")
	s.Update("live", Object{"name": "store"}, "succeeded")
	Equal(t, s.Stack("live").At("outputs.hosts.2"), "store-3.example.com")
	Equal(t, slices.Equal(s.CIs("stack=live", "id"), before), "true")

	s.Destroy("live")
	Equal(t, s.CIs("class=cmp_resource", "name"), `["terraform_data.replica[0]"]`)
	Equal(t, len(s.CIs("stack=live&retired=true", "id")), "3")
}

func TestPeerMultiCloudExampleOnAWSAndShelf(t *testing.T) {
	s := startForAWS(t, "--provider-dir", shelfMirror(t))
	m := startMoto(t)
	useMoto(s, m)
	root := useShelf(s)
	s.CLI("apply", "-f", "../examples/multi-cloud")
	// A second account, so that the key shows whose credential the alias got.
	m.owners.Store("WESTKEY", "210987654321")
	const westCanary = "canary-7a6b5c-west-secret"
	s.Expect(201, "PUT /credentials/west",
		Object{"type": "aws", "fields": Object{"access_key": "WESTKEY", "secret_key": westCanary}})
	s.Expect(201, "PUT /service-accounts/west", Object{
		"cloud": "aws", "account_id": "210987654321", "credential": "west", "locations": []string{"eu-west-1"},
		"env": s.Get("/service-accounts/dev").At("env").Any,
	})
	Equal(t, s.FormFields("site"), `["name","platforms","size"]`)
	Equal(t, s.Get("/catalog-items/site/form").At("properties.platforms.items.enum"), `["aws","aws-west","shelf"]`)

	order := []string{
		"order", "site", "--stack", "shop", "--account", "dev", "--location", "us-east-1",
		"--provider", "aws.west=west/eu-west-1", "--provider", "shelf=storage/cellar", "--set", "name=shop", "--set",
		"size=medium",
	}
	Contains(t, s.CLIFails(append(order, "--set", "platforms=[aws, azure]")...),
		"Each platform is aws, aws-west or shelf.")
	s.CLI(append(order, "--set", "platforms=[aws, aws-west, shelf]")...)
	Equal(t, m.takeSigners(), `["MAPPEDKEY in us-east-1","WESTKEY in eu-west-1"]`)
	ids := s.Stack("shop").At("outputs.ids")
	Contains(t, m.vpcs("us-east-1"), "<vpcId>"+ids.Text("aws")+"<", "10.30.0.0/20")
	Contains(t, m.vpcsOf("210987654321", "eu-west-1"), "<vpcId>"+ids.Text("aws-west")+"<", "10.31.0.0/20")
	Equal(t, ids.At("shelf"), "cellar/shop-files")
	Equal(t, root.buckets(), `{"cellar/shop-files":"100"}`)
	const (
		bucket = `"cloud_object_storage shop-files on logical_datacenter cellar on cloud_service_account shelf-1"`
		east   = `"network shop on aws_datacenter us-east-1 on cloud_service_account 123456789012"`
		west   = `"network shop-west on aws_datacenter eu-west-1 on cloud_service_account 210987654321"`
	)
	Equal(t, whereabouts(s, "shop"), "["+bucket+","+east+","+west+"]")

	// Later orders name no provider: the stack remembers where each one works.
	s.CLI("update", "shop", "--set", "platforms=[aws-west, shelf]")
	Equal(t, whereabouts(s, "shop"), "["+bucket+","+west+"]")
	s.Destroy("shop")
	Equal(t, m.takeSigners(), `["MAPPEDKEY in us-east-1","WESTKEY in eu-west-1"]`)
	Equal(t, s.CIs("stack=shop&retired=true", "name"), `["shop","shop-files","shop-west"]`)
	Equal(t, root.buckets(), "{}")
	if left := m.vpcs("us-east-1") + m.vpcsOf("210987654321", "eu-west-1"); strings.Contains(left, ids.Text("aws")) ||
		strings.Contains(left, ids.Text("aws-west")) {
		t.Error("moto still has a VPC")
	}
	s.Hidden(awsCanary, westCanary, shelfCanary)
}
