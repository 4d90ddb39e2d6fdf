package enterprise

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/go-tfe"

	"cmpd/internal/platform/fault"
)

// setUpSpeculative changes nothing of the workspace, in which a real run may be waiting. It gives the plain values,
// which go with the run itself. The service shows those to all who may read the run, so secrets stay the workspace's.
func (j *job) setUpSpeculative(ctx context.Context) (ofRun []*tfe.RunVariable, err error) {
	if j.workspace == nil {
		return nil, errors.New("the stack has no workspace yet, and a speculative plan makes none")
	}
	if err := checkWorkspace(j.workspace); err != nil {
		return nil, err
	}
	if !j.Module.canRunIn(j.workspace.WorkingDirectory) {
		return nil, fmt.Errorf("the code reads files outside its folder %q, and the workspace %s runs in %q, which a "+
			"speculative plan can't change: plan from the top of the source",
			j.Module.Path, j.workspace.Name, j.workspace.WorkingDirectory)
	}
	present, err := j.listVariables(ctx)
	if err != nil {
		return nil, err
	}
	var kept, missing []string
	for _, wanted := range j.variables() {
		switch own := present[keyOf(&wanted)]; {
		case own != nil && (own.Sensitive || wanted.Sensitive):
			kept = append(kept, wanted.Key)
		case wanted.Sensitive:
			missing = append(missing, wanted.Key)
		default:
			ofRun = append(ofRun, &tfe.RunVariable{Key: wanted.Key, Value: wanted.Value})
		}
	}
	if missing != nil {
		return nil, fmt.Errorf("a speculative plan in %s can't be given a secret, and the workspace %s lacks %s",
			j.host, j.workspace.Name, fault.Some(missing, 20))
	}
	if kept != nil {
		j.logf("This plan takes %s from the workspace.", fault.Some(kept, 20))
	}
	return ofRun, nil
}
