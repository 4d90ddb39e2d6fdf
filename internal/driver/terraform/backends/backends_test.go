package backends

import (
	"strings"
	"testing"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
)

func backendOf(t *testing.T, written string) driver.Backend {
	t.Helper()
	words := strings.SplitN(written, " ", 3)
	backend := driver.Backend{Type: words[0], Workspace: strings.TrimPrefix(words[1], "-")}
	if err := jsonval.Unmarshal([]byte(words[2]), &backend.Config); err != nil {
		t.Fatal(err)
	}
	return backend
}

func TestEachWayToWriteAStateComesToOneAddressWithNoSecret(t *testing.T) {
	for want, ways := range map[string][]string{
		"s3://b/k": {
			`s3 - {"bucket":"b","key":"k","secret_key":"hush"}`,
			`s3 default {"bucket":"b","key":"k","workspace_key_prefix":"w","endpoints":null}`,
		},
		"s3://b/env:/prod/k": {`s3 prod {"bucket":"b","key":"k"}`, `s3 - {"bucket":"b","key":"env:/prod/k"}`},
		"s3://b/prod/k (minio:9000)": {
			`s3 prod {"bucket":"b","key":"k","workspace_key_prefix":"","endpoint":"http://minio:9000/"}`,
			`s3 - {"bucket":"b","key":"prod/k","endpoints":{"s3":"http://u:hush@MINIO:9000"}}`,
		},
		"gs://b/p/default.tfstate": {`gcs - {"bucket":"b","prefix":"/p/"}`, `gcs - {"bucket":"b","prefix":"p"}`},
		"azurerm://a/c/kenv:prod": {
			`azurerm prod {"storage_account_name":"a","container_name":"c","key":"k","access_key":"hush"}`,
		},
		"http://h/s/net (with no query)": {
			`http - {"address":"https://u:hush@h:443/s/net/"}`, `http - {"address":"https://h/s/net","password":"hush"}`,
		},
		"remote://app.terraform.io/o/net-prod": {
			`remote prod {"organization":"o","workspaces":[{"name":null,"prefix":"net-"}],"token":"hush"}`,
			`remote - {"organization":"o","workspaces":{"name":"net-prod"}}`,
			`cloud net-prod {"hostname":null,"organization":"o","workspaces":{"tags":["net"]}}`,
		},
		"local:envs/net/terraform.tfstate":                  {`local - {"path":"../net/terraform.tfstate"}`},
		"local:envs/app/terraform.tfstate.d/w/" + stateFile: {`local w {}`},
		"consul:p-env:prod (c:8500)":                        {`consul prod {"path":"p","address":"c:8500"}`},
		"pg:tf/terraform_remote_state/states/default (db:5432)": {
			`pg - {"conn_str":"postgres://u:hush@db/tf?password=hush"}`,
			`pg - {"conn_str":"password='hush dbname=x' host=db port=5432 dbname=tf"}`,
		},
		"kubernetes:default/tfstate-default-net": {`kubernetes - {"secret_suffix":"net"}`},
		"oss://b/env:/prod/terraform.tfstate":    {`oss prod {"bucket":"b"}`},
		"cos://b/p/k":                            {`cos - {"bucket":"b","prefix":"p","key":"k"}`},
		"oci://n/b/tf-state-env/prod/k":          {`oci prod {"namespace":"n","bucket":"b","key":"k"}`},
	} {
		for _, way := range ways {
			address, kept, err := Locate(backendOf(t, way), "envs/app")
			again, _, _ := Locate(kept, "envs/app")
			if err != nil || address.String() != want || again != address || strings.Contains(jsonval.Text(kept), "hush") {
				t.Errorf("%s: got %s, %s, %v; want %s", way, address, jsonval.Text(kept), err, want)
			}
		}
	}
}

func TestABackendThatDoesNotSayWhereIsRefused(t *testing.T) {
	for way, want := range map[string]string{
		`s3 - {"bucket":"b"}`: "needs key", `gsc - {}`: "no backend", `http - {"address":"hush"}`: "no URL",
		`remote - {"organization":"o"}`: "workspaces.name", `pg - {"conn_str":"postgres://u:hush@db:x/"}`: "no database",
	} {
		_, _, err := Locate(backendOf(t, way), ".")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q", way, err, want)
		}
	}
}
