package e2e

import (
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"cmpd/internal/platform/process"
	. "cmpd/internal/server/servertest"
)

// moto stands in for AWS, behind a proxy that notes who signed each request.
type moto struct {
	url, direct string
	signers     sync.Map
	// owners holds the account of each key that is not of moto's own, 123456789012.
	owners sync.Map
}

var signature = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/`)

func startMoto(t testing.TB) *moto {
	log := Must(os.Create(filepath.Join(t.TempDir(), "moto.log")))
	defer log.Close()
	cmd := exec.Command(tool(t, "aws/bin/moto_server"), "-H", "127.0.0.1", "-p", "0")
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	exited := Must(process.Start(cmd))
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-exited
	})
	m := &moto{}
	Eventually(t, "moto listens", func() bool {
		m.direct = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(string(Must(os.ReadFile(log.Name()))))
		return m.direct != ""
	})
	forward := httputil.NewSingleHostReverseProxy(Must(url.Parse(m.direct)))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if match := signature.FindStringSubmatch(r.Header.Get("Authorization")); match != nil {
			m.signers.Store(match[1]+" in "+match[2], true)
			if owner, ok := m.owners.Load(match[1]); ok {
				r.Header.Set("X-Moto-Account-Id", owner.(string))
			}
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	m.url = proxy.URL
	return m
}

// takeSigners gives the keys and regions seen since it was last called.
func (m *moto) takeSigners() (signers []string) {
	for signer := range m.signers.Range {
		signers = append(signers, signer.(string))
	}
	m.signers.Clear()
	slices.Sort(signers)
	return signers
}

// vpcs gives moto's own list of a region's networks.
func (m *moto) vpcs(region string) string { return m.vpcsOf("123456789012", region) }

func (m *moto) vpcsOf(account, region string) string {
	request := Must(http.NewRequest(http.MethodPost, m.direct,
		strings.NewReader("Action=DescribeVpcs&Version=2016-11-15")))
	request.Header.Set("X-Moto-Account-Id", account)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/"+region+
		"/ec2/aws4_request, SignedHeaders=host, Signature=0")
	reply := Must(http.DefaultClient.Do(request)) //nolint:bodyclose // closed on the next line
	defer reply.Body.Close()
	return string(Must(io.ReadAll(reply.Body)))
}

const awsCanary = "canary-9d8e7f-aws-secret"

// useMoto applies examples/aws, with its account pointed at moto.
func useMoto(s *Server, m *moto) {
	s.ClientEnv = map[string]string{
		"AWS_ACCESS_KEY_ID": "MAPPEDKEY", "AWS_SECRET_ACCESS_KEY": awsCanary, "AWS_ACCOUNT_ID": "123456789012",
		"MOTO_URL": m.url,
	}
	s.CLI("apply", "-f", "../examples/aws")
	s.CLI("apply", "-f", "../examples/moto")
}

// startForAWS gives a server that has the AWS provider.
func startForAWS(t *testing.T, args ...string) *Server {
	s := StartProcess(t, append(args, "--provider-dir", tool(t, "aws/plugins"))...)
	storeAWSProvider(s)
	return s
}

// storeAWSProvider links it into the store for both engines, which saves copying and hashing 1.3 GB.
func storeAWSProvider(s *Server) {
	mirror := tool(s.T, "aws/plugins")
	within := Must(fs.Glob(os.DirFS(mirror), "*/hashicorp/aws/*/"+platform))[0]
	for _, address := range []string{within, strings.Replace(within, "terraform.io", "opentofu.org", 1)} {
		stored := filepath.Join(s.DataDir(), "providers", address)
		NoErrors(s.T, os.MkdirAll(filepath.Dir(stored), 0o700), os.Symlink(filepath.Join(mirror, within), stored))
	}
}

func TestAWSOrderAndDestroyThroughServiceNowsBlock(t *testing.T) {
	s := StartProcess(t, "--provider-dir", tool(t, "aws/plugins"))
	m := startMoto(t)
	useMoto(s, m)
	s.CLI("apply", "-f", "testdata/servicenow-block.yaml")
	Equal(t, s.Get("/catalog-items/web-server/form").At("required"), `["name"]`)

	Contains(t, s.CLI("order", "web-server", "--stack", "web", "--location", "eu-west-1", "--set", "name=web1", "--set",
		"tags={team: web}"),
		"aws_instance.web: Creation complete",
		"[Our deploy processor] info: deployed 123456789012 in eu-west-1 for admin")
	Equal(t, m.takeSigners(), `["MAPPEDKEY in eu-west-1"]`)
	Equal(t, s.CIs("stack=web", "class"),
		`["cmdb_ci_cloud_subnet","cmdb_ci_compute_security_group","cmdb_ci_network","cmdb_ci_vm_instance"]`)
	vm, network := s.Get("/cis?class=vm_instance").At("items.0"), s.Get("/cis?class=network").At("items.0")
	Equal(t, []string{vm.Text("name"), vm.Text("attributes.state"), vm.Text("attributes.tags.team"),
		network.Text("attributes.cidr")},
		`["web1","on","web","10.20.0.0/16"]`)
	Equal(t, vm.At("object_id"), s.Stack("web").Text("outputs.instance_id"))
	Equal(t, vm.At("attributes.ip_address"), s.Stack("web").Text("outputs.private_ip"))
	Contains(t, m.vpcs("eu-west-1"), network.Text("object_id"))
	Equal(t, s.Relations(vm),
		`["vm_instance Depends on::Used by cloud_subnet","vm_instance Depends on::Used by compute_security_group",`+
			`"vm_instance Hosted on::Hosts aws_datacenter","vm_instance Provisioned From::Provisioned os_template"]`)
	Equal(t, s.Relations(network),
		`["network Contains::Contained by cloud_subnet","network Contains::Contained by compute_security_group",`+
			`"network Hosted on::Hosts aws_datacenter"]`)
	Contains(t, s.Get("/stacks/web/revisions").Text("items.0.providers"), `/hashicorp/aws":"6.46.0"}`)

	Contains(t, s.CLI("destroy", "web"), "[Our destroy processor] warn: retired: true", "4 retired")
	Equal(t, len(s.CIs("stack=web&retired=true", "id")), "4")
	Equal(t, s.CIs("", "class"), `["cmdb_ci_aws_datacenter","cmdb_ci_cloud_service_account","cmdb_ci_os_template"]`)
	if strings.Contains(m.vpcs("eu-west-1"), network.Text("object_id")) {
		t.Error("moto still has the VPC")
	}

	// With no provider block, the credential goes through the environment.
	m.takeSigners()
	s.Publish("bare", Write(t, "main.tf", `
variable "region" { default = null }
resource "aws_vpc" "bare" {
  region     = var.region
  cidr_block = "10.1.0.0/16"
}
resource "aws_internet_gateway" "bare" { vpc_id = aws_vpc.bare.id }`))
	s.CLI("order", "bare", "--stack", "bare", "--location", "us-east-1")
	Equal(t, m.takeSigners(), `["MAPPEDKEY in us-east-1"]`)
	Equal(t, s.CIs("stack=bare", "class"), `["cmdb_ci_internet_gateway","cmdb_ci_network"]`)
	s.Hidden(awsCanary)
}
