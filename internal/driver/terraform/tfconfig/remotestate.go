package tfconfig

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/backends"
)

// RemoteStateType is that of the data source which reads another state.
const RemoteStateType = "terraform_remote_state"

// RemoteState is one such block, with its instances in all the instances of its module.
type RemoteState struct {
	// Dir is its folder, from the top of the source.
	Dir string
	// Outputs are those that its module names. With TakesAll, that may use any.
	Outputs   []string
	TakesAll  bool
	Instances []RemoteInstance

	folder *folder
	block  *block
}

// RemoteInstance is one instance of a RemoteState.
type RemoteInstance struct {
	Address string
	// Backend has the settings that say where the state is, unless there is a Doubt.
	Backend driver.Backend
	Doubt   string

	config cty.Value
}

// Run is what decides which states a module reads.
type Run struct {
	Values    map[string]any
	Workspace string
	// Installed, if set, has the folder of each module that init has installed, by its key, and Reader reads those.
	Installed map[string]string
	Reader    *Reader
}

var checkSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "data", LabelNames: []string{"type", "name"}}}}

// readData notes a data block that reads another state.
func (f *folder) readData(b *hcl.Block, override bool) {
	if b.Labels[0] == RemoteStateType {
		named := *b
		named.Labels = b.Labels[1:]
		f.remoteStates = f.merge(f.remoteStates, &named, override)
	}
}

func (f *folder) readCheck(b *hcl.Block) {
	content, _, _ := b.Body.PartialContent(checkSchema)
	for _, data := range content.Blocks {
		if data.Labels[0] == RemoteStateType {
			f.statesInChecks = append(f.statesInChecks, data.Labels[1])
		}
	}
}

func (f *folder) readsStates() bool { return len(f.remoteStates)+len(f.statesInChecks) > 0 }

// ReadsStates reports whether the module, or a local one that it calls, has a terraform_remote_state.
func (m *Module) ReadsStates() bool { return slices.ContainsFunc(m.folders, (*folder).readsStates) }

// maxInstances bounds those of modules and of blocks together.
const maxInstances = 5000

// stateSearch goes through the instances of the modules that lead to a terraform_remote_state.
type stateSearch struct {
	Run
	module *Module
	found  []*RemoteState
	leads  map[*folder]bool
	left   int
}

// RemoteStates works out which states a run reads. It is not complete if there are too many to follow.
func (m *Module) RemoteStates(run Run) (found []*RemoteState, complete bool) {
	s := &stateSearch{Run: run, module: m, leads: map[*folder]bool{}, left: maxInstances}
	s.visit(&instance{
		folder: m.root, root: m.scopeOf(run.Values), workspace: cmp.Or(run.Workspace, "default"),
		named: map[[2]string]cty.Value{}, reading: &budget{left: readingBudget},
	})
	return s.found, s.left >= 0
}

// called gives nil for a module whose files are not at hand.
func (s *stateSearch) called(f *folder, key string, call *block) *folder {
	if local := s.module.callees[moduleCall{f, call.name}]; local != nil {
		return local
	} else if dir, ok := s.Installed[keyOf(key, call)]; ok {
		return s.Reader.folder(dir)
	}
	return nil
}

func (s *stateSearch) leadsToOne(f *folder, key string) bool {
	if _, done := s.leads[f]; f != nil && !done {
		s.leads[f] = false // in case it calls itself
		s.leads[f] = f.readsStates() || slices.ContainsFunc(f.calls, func(call *block) bool {
			return s.leadsToOne(s.called(f, key, call), keyOf(key, call))
		})
	}
	return s.leads[f]
}

func (s *stateSearch) takeOne() bool {
	s.left--
	return s.left >= 0
}

func (s *stateSearch) visit(in *instance) {
	for _, b := range in.folder.remoteStates {
		state := s.stateOf(in.folder, b)
		for _, one := range in.copiesOf(b) {
			if s.takeOne() {
				state.Instances = append(state.Instances, in.remoteInstance(b, one))
			}
		}
	}
	for _, name := range in.folder.statesInChecks {
		s.found = append(s.found, &RemoteState{Instances: []RemoteInstance{{
			Address: in.prefix + "data." + RemoteStateType + "." + name, Doubt: "it stands in a check block",
		}}})
	}
	for _, call := range in.folder.calls {
		called := s.called(in.folder, in.key, call)
		if s.left < 0 || !s.leadsToOne(called, keyOf(in.key, call)) {
			continue
		}
		for _, one := range in.copiesOf(call) {
			if s.takeOne() {
				s.visit(in.child(call, called, one))
			}
		}
	}
}

func (s *stateSearch) stateOf(f *folder, b *block) *RemoteState {
	i := slices.IndexFunc(s.found, func(r *RemoteState) bool {
		return r.Dir == f.path && r.block.name == b.name
	})
	if i >= 0 {
		return s.found[i]
	}
	state := &RemoteState{Dir: f.path, folder: f, block: b}
	state.Outputs, state.TakesAll = f.outputsTakenFrom(b.name)
	s.found = append(s.found, state)
	return state
}

var remoteStateUse = regexp.MustCompile(RemoteStateType + `\s*\.\s*([\pL\pN_-]+)` +
	`(?:(?:\[[^\[\]]*\]|\.\d+|\.\*)?\.outputs(?:\.([\pL_][\pL\pN_-]*)|\[\\?"([\pL\pN_-]+)\\?"\]))?`)

// outputsTakenFrom goes by the text of the expressions. Any use but that of an output by its name takes them all.
func (f *folder) outputsTakenFrom(name string) (outputs []string, takesAll bool) {
	for _, text := range f.expressions {
		for _, use := range remoteStateUse.FindAllSubmatch(text, -1) {
			switch output := string(use[2]) + string(use[3]); {
			case string(use[1]) != name:
			case output == "":
				takesAll = true
			default:
				outputs = append(outputs, output)
			}
		}
	}
	slices.Sort(outputs)
	return slices.Compact(outputs), takesAll
}

func (in *instance) remoteInstance(b *block, one blockCopy) RemoteInstance {
	found := RemoteInstance{
		Address: in.prefix + "data." + RemoteStateType + "." + b.name + one.index,
		config:  in.eval(b.attributes["config"], one),
	}
	var unknown []string
	text := func(name string, value cty.Value) (string, bool) {
		if !value.IsKnown() {
			unknown = append(unknown, name)
		}
		return asText(value)
	}
	found.Backend.Type, _ = text("backend", in.eval(b.attributes["backend"], one))
	found.Backend.Workspace, _ = text("workspace", in.eval(b.attributes["workspace"], one))
	found.Backend.Config = map[string]any{}
	for _, name := range backends.Settings(found.Backend.Type) {
		if !found.config.IsKnown() {
			name = "config"
		}
		if value, ok := text(name, settingIn(found.config, name)); ok {
			backends.Set(found.Backend.Config, name, value)
		}
	}
	if unknown != nil {
		found.Doubt = "only the run itself knows its " + strings.Join(slices.Compact(unknown), " and ")
	}
	return found
}

// settingIn gives null for one that is left out. A dot in its name leads into an object.
func settingIn(config cty.Value, name string) cty.Value {
	for key := range strings.SplitSeq(name, ".") {
		var problems hcl.Diagnostics
		if config, problems = hcl.GetAttr(config, key, nil); problems.HasErrors() {
			return cty.NullVal(cty.String)
		}
	}
	return config
}
