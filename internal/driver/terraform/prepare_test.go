package terraform

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"cmpd/internal/driver"
)

// stubEngine notes each of its starts. Its init downloads a module unless that is there, and its apply prints it.
const stubEngine = `#!/bin/sh
echo "$1" >> "${0%/*}/starts"
module=.terraform/modules/m/main.tf
case $1 in
version) echo '{"terraform_version": "99.0.0-beta1"}' ;;
init)
	mkdir -p "${module%/*}"
	echo '{}' > .terraform/modules/modules.json
	test -e $module || echo '# downloaded' > $module
	echo '{"backend": {"type": "local", "config": {"path": "../state/terraform.tfstate"}}}' \
		> .terraform/terraform.tfstate
	;;
apply) cat $module ;;
esac
`

const callsModule = `module "m" { source = "git::https://example.invalid/m.git" }`

// withStubEngine gives a driver, and a function that lists the engine's starts so far.
func withStubEngine(t *testing.T) (Driver, func() string) {
	dir := t.TempDir()
	succeed(t, os.WriteFile(dir+"/terraform", []byte(stubEngine), 0o700))
	return onThisMachine(t, dir), func() string {
		starts, err := os.ReadFile(dir + "/starts")
		succeed(t, err)
		return strings.Join(strings.Fields(string(starts)), " ")
	}
}

func apply(t *testing.T, d Driver, request driver.Request) (log string, err error) {
	job, err := d.Prepare(t.Context(), request)
	if err != nil {
		return "", err
	}
	got := &recorder{}
	err = job.Apply(t.Context(), nil, got)
	return got.log.String(), err
}

func TestManyOrdersOfAVersionLoadItOnceAndEachStartTheEngineOnce(t *testing.T) {
	d, starts := withStubEngine(t)
	request, source := requestFor(t, callsModule)
	succeed(t, d.CheckEngine(t.Context(), request.Settings, request.Template.Schema, ""))
	var orders sync.WaitGroup
	for i := range 3 {
		request := request
		request.StackID = fmt.Sprint("stack-", i)
		orders.Go(func() {
			if log, err := apply(t, d, request); err != nil || !strings.HasPrefix(log, "# downloaded\n") {
				t.Errorf("the log is %q: %v", log, err)
			}
		})
	}
	orders.Wait()
	if starts() != "version init apply apply apply" || source.loads != 1 || source.downloads == nil {
		t.Errorf("the source was loaded %d times, for the starts: %s", source.loads, starts())
	}
}

func TestTheModulesThatWereStoredFirstAreThoseThatRun(t *testing.T) {
	d, starts := withStubEngine(t)
	request, source := requestFor(t, callsModule)
	source.firstToStore = treeOf(t, "m/main.tf", "# another worker's\n")
	log, err := apply(t, d, request)
	if err != nil || !strings.HasPrefix(log, "# another worker's\n") || starts() != "version init apply" {
		t.Errorf("the log is %q, after the starts %s: %v", log, starts(), err)
	}
}

func TestNoFolderIsPreparedUntilItsModulesAreStored(t *testing.T) {
	d, _ := withStubEngine(t)
	request, source := requestFor(t, callsModule)
	source.storeError = errors.New("the database is away")
	if _, err := apply(t, d, request); !errors.Is(err, source.storeError) {
		t.Errorf("got %v", err)
	}
	source.storeError = nil
	if _, err := apply(t, d, request); err != nil || source.downloads == nil {
		t.Errorf("the next order stored %v: %v", source.downloads, err)
	}
}

func TestAJobCanBeAppliedWhereItWasNotPrepared(t *testing.T) {
	first, _ := withStubEngine(t)
	second, starts := withStubEngine(t)
	request, _ := requestFor(t, callsModule)
	prepared, err := first.Prepare(t.Context(), request)
	succeed(t, err)
	prepared.(*job).driver = second
	got := &recorder{}
	succeed(t, prepared.Apply(t.Context(), nil, got))
	if !strings.Contains(got.log.String(), "skip this.\n# downloaded\n") || starts() != "version init apply" {
		t.Errorf("the log is %q, after the starts %s", got.log.String(), starts())
	}
}
