package terraform

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/backends"
	"cmpd/internal/driver/terraform/tfcli"
	"cmpd/internal/driver/terraform/tfconfig"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// OutputsFormat writes the outputs of any engine as a state file.
var OutputsFormat driver.OutputsFormat = tfstate.OfOutputs

// redirects give a run's terraform_remote_state the outputs of the stacks that have taken those states over.
type redirects struct {
	// Overrides are by folder, and States by the name of their file.
	Overrides map[string]string
	States    map[string][]byte
}

// remoteReads are the states that one run reads.
type remoteReads struct {
	request  driver.Request
	blocks   []*tfconfig.RemoteState
	complete bool
	// reads has each state once. readOf has the place in it of each instance, by block.
	reads  []driver.StateRead
	readOf [][]int
}

// redirect asks for the outputs that the template reads. For one that reads none, it asks nothing.
func (d Driver) redirect(ctx context.Context, request driver.Request) (redirects, error) {
	if o := request.Options; request.TakeOutputs == nil || o.Forget != "" || o.Move != nil {
		return redirects{}, nil
	}
	run, err := d.installedModules(ctx, request)
	module := moduleOf(request.Template.Schema)
	if err != nil || run.Installed == nil && !module.ReadsStates() {
		return redirects{}, err
	}
	r := &remoteReads{request: request}
	run.Values, run.Workspace = r.values(), request.Settings.Workspace
	r.blocks, r.complete = module.RemoteStates(run)
	r.listReads()
	taken, err := request.TakeOutputs(ctx, r.reads)
	if err != nil {
		return redirects{}, err
	}
	return r.redirects(taken)
}

// values leaves unknown a variable that only the environment gives.
func (r *remoteReads) values() map[string]any {
	values := map[string]any{}
	for _, variable := range r.request.Template.Variables {
		if value, given := r.request.Variables[variable.Name]; given {
			values[variable.Name] = seal.Reveal(value)
		} else if r.getenv("TF_VAR_"+variable.Name) != "" {
			values[variable.Name] = driver.UnknownValue{}
		}
	}
	return values
}

func (r *remoteReads) getenv(name string) string {
	return jsonval.Text(seal.Reveal(r.request.Env[name]))
}

func (r *remoteReads) locate(backend driver.Backend) (driver.StateAddress, error) {
	address, _, err := backends.Locate(backends.WithEnv(backend, r.getenv), r.request.Template.Path)
	return address, err
}

func (r *remoteReads) listReads() {
	for _, block := range r.blocks {
		var places []int
		for _, instance := range block.Instances {
			places = append(places, r.add(block, instance))
		}
		r.readOf = append(r.readOf, places)
	}
	if !r.complete {
		r.reads = append(r.reads, driver.StateRead{
			By: "a further " + tfconfig.RemoteStateType, Doubt: "the template has too many to follow",
		})
	}
}

func (r *remoteReads) add(block *tfconfig.RemoteState, instance tfconfig.RemoteInstance) (place int) {
	read := driver.StateRead{By: instance.Address, Doubt: instance.Doubt}
	if read.Doubt == "" {
		var err error
		if read.Address, err = r.locate(instance.Backend); err != nil {
			read.Doubt = err.Error()
		}
	}
	place = slices.IndexFunc(r.reads, func(other driver.StateRead) bool {
		return read.Doubt == "" && other.Address == read.Address
	})
	if place < 0 {
		place, r.reads = len(r.reads), append(r.reads, read)
	}
	same := &r.reads[place]
	same.Outputs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(same.Outputs, block.Outputs))))
	same.TakesAll = same.TakesAll || block.TakesAll
	return place
}

func fileOf(address driver.StateAddress) string {
	return fmt.Sprintf("%.16x.tfstate", sha256.Sum256([]byte(address.String())))
}

func (r *remoteReads) redirects(taken []driver.TakenOutputs) (redirects, error) {
	all := redirects{States: map[string][]byte{}}
	paths := make([]string, len(r.reads))
	for i, read := range r.reads {
		if taken[i].Source == driver.FromBackend {
			continue
		}
		outputs, err := r.outputsFor(read, taken[i])
		if err != nil {
			return all, err
		}
		name := fileOf(read.Address)
		if all.States[name], err = tfstate.OfOutputs(outputs); err != nil {
			return all, err
		}
		paths[i] = tfcli.RemoteStatePath(r.request.Template.Path, name)
	}
	all.Overrides = r.overrides(paths)
	return all, nil
}

// overrides takes the path of the file for each read, which is empty for one that goes to its backend.
func (r *remoteReads) overrides(paths []string) map[string]string {
	byFolder := map[string]string{}
	var redirected []string
	for i, block := range r.blocks {
		var files []string
		before := len(redirected)
		for j, place := range r.readOf[i] {
			if files = append(files, paths[place]); paths[place] != "" {
				redirected = append(redirected, block.Instances[j].Address)
			}
		}
		if len(redirected) > before {
			byFolder[block.Dir] += block.Redirect(files, r.complete)
		}
	}
	if text := moduleOf(r.request.Template.Schema).ReadInClear(redirected); text != "" {
		byFolder[r.request.Template.Path] += text
	}
	return byFolder
}

func (r *remoteReads) outputsFor(read driver.StateRead, taken driver.TakenOutputs) (map[string]driver.Output, error) {
	if taken.Source == driver.FromStack {
		return taken.Outputs, nil
	}
	own, err := tfstate.ParseOrEmpty(r.request.State)
	if err != nil {
		return nil, err
	} else if taken.Source == driver.FromOwnState {
		return own.Snapshot().Outputs, nil
	}
	// The state names a file of cmpd's, or the backend itself if it has not been applied since its import.
	outputs := map[string]driver.Output{}
	for _, last := range own.LastReads() {
		address, _ := r.locate(last.Backend) // one that has none is another
		if address == read.Address || path.Base(address.Path) == fileOf(read.Address) {
			maps.Copy(outputs, last.Outputs)
		}
	}
	return outputs, nil
}
