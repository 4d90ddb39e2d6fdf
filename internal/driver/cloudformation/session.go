package cloudformation

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// session is one request with its way to AWS and the stack's state.
type session struct {
	*client
	request driver.Request
	state   state
	// secrets are those that Prepare has worked out, so that they are known before AWS's events can show one.
	secrets []any

	exported map[string]any
	warned   map[string]bool
}

func (d Driver) open(request driver.Request) (*session, error) {
	s := &session{request: request, warned: map[string]bool{}}
	var err error
	if s.state, err = parseState(request.State); err != nil {
		return nil, err
	}
	request.Redactor.Add(s.state.Secrets)
	// A step that has a key of its own gets nothing of the account's, whose session token would not fit it.
	env := map[string]any{}
	if request.Env["AWS_ACCESS_KEY_ID"] == nil {
		maps.Copy(env, request.AccountEnv)
	}
	maps.Copy(env, request.Env)
	if s.client, err = d.connect(env, request.Relay, request.SecretFiles); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *session) log(format string, args ...any) { s.request.Log(fmt.Sprintf(format, args...)) }

// warn says each thing once.
func (s *session) warn(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); !s.warned[line] {
		s.warned[line] = true
		s.request.Log("Warning: " + line)
	}
}

func digest(parts ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(jsonval.Text(seal.Reveal(parts)))))
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9]+`)

// newName gives the name for a new AWS stack, which follows the one with that id, if any. AWS takes only letters,
// digits and hyphens, so a.b and a_b need the suffix to differ, as does a stack that reuses a name. And since each
// stack has a new name, a plan for it can be made while the one that failed is still there.
func (s *session) newName(follows string) string {
	// AWS takes 128 characters, but cuts the name short in those that it makes up for resources.
	const maxBase = 64
	base := strings.Trim(notInName.ReplaceAllString(s.request.StackName, "-"), "-")
	if base == "" || base[0] <= '9' {
		base = "stack-" + base
	}
	return strings.TrimRight(base[:min(len(base), maxBase)], "-") + "-" + digest(s.request.StackID, follows)[:10]
}

// nextName gives the name to create the stack under. Current is the one that is there now, or nil.
func (s *session) nextName(current *types.Stack) string {
	switch {
	case current != nil:
		return s.newName(aws.ToString(current.StackId))
	case s.state.ID == "" && s.state.Name != "":
		return s.state.Name
	}
	return s.newName(s.state.ID)
}

// locate gives the AWS stack of this one; nil if there is none, or it only holds change sets.
func (s *session) locate(ctx context.Context) (found *types.Stack, err error) {
	if s.state.Exists && s.state.ID != "" {
		if found, err = s.describe(ctx, s.state.ID); err != nil {
			return nil, err
		}
	}
	// The state lacks the id after a crash at the wrong moment, or a restore of an older backup.
	if found == nil {
		if found, err = s.describe(ctx, s.nextName(nil)); err != nil {
			return nil, err
		}
	}
	if found == nil || found.StackStatus == types.StackStatusReviewInProgress {
		return nil, nil
	}
	return found, nil
}

// locateIdle is locate, once any operation that is under way has ended.
func (s *session) locateIdle(ctx context.Context) (*types.Stack, error) {
	for pause, told := s.newPause(), false; ; told = true {
		found, err := s.locate(ctx)
		if err != nil || found == nil || !isBusy(found.StackStatus) {
			return found, err
		}
		if s.request.Destroy && found.StackStatus == types.StackStatusCreateInProgress {
			return found, nil // a delete ends that
		}
		if !told {
			s.log("The stack %s is %s. Waiting for that to end.", aws.ToString(found.StackName), found.StackStatus)
		}
		if err := pause.wait(ctx); err != nil {
			return nil, err
		}
	}
}

// surroundings keeps to the details that the known resources have, unless lookUp is set.
func (s *session) surroundings(ctx context.Context, stackID string, known []resource, lookUp bool) surroundings {
	had, denied := map[resourceKey]map[string]any{}, map[string]bool{}
	for _, r := range known {
		had[r.key()] = r.Details
	}
	details := func(address string, m member) map[string]any {
		if lookUp && !m.isUnfinished() && !denied[m.resourceType] {
			found, err := s.lookUp(ctx, m.resourceType, m.id)
			if found != nil {
				return found
			} else if err != nil {
				s.warn("the CI of %s lacks what only its own service knows: %s", address, err)
				denied[m.resourceType] = !strings.Contains(asCallError(err).code, "NotFound")
			}
		}
		return had[resourceKey{address, m.id}]
	}
	where := place{s.route.Region, placeOf(stackID).account}
	return surroundings{where, details, func(name string) any { return s.export(ctx, name) }}
}

func (s *session) export(ctx context.Context, name string) any {
	if s.exported == nil {
		var err error
		if s.exported, err = s.exports(ctx); err != nil {
			s.exported = map[string]any{}
			s.warn("the values of Fn::ImportValue are not known: %s", err)
		}
	}
	return s.exported[name]
}

// reading says how to read a stack from AWS.
type reading struct {
	// parameters are values that the stack is known to have, and secrets those that it has where AWS hides them.
	parameters, secrets map[string]string
	// known are resources as they were last seen.
	known  []resource
	lookUp bool
}

func (s *session) read(ctx context.Context, described *types.Stack, how reading) (*resolver, error) {
	surveyed, err := s.survey(ctx, described)
	if err != nil {
		return nil, err
	}
	for name, value := range how.secrets {
		if p := surveyed.template.Parameter(name); p != nil && p.NoEcho {
			surveyed.parameters[name] = value
		}
	}
	maps.Copy(surveyed.parameters, how.parameters)
	resolved := newResolver(s.surroundings(ctx, surveyed.id, how.known, how.lookUp), surveyed, "", nil)
	s.request.Redactor.Add(resolved.secrets())
	return resolved, nil
}

// settled lists the resources that were read, as a state holds them. One that the template has dropped, and that is
// yet to be deleted, keeps what was known of it.
func settled(resolved *resolver, known []resource) []resource {
	last := map[resourceKey]resource{}
	for _, r := range known {
		last[r.key()] = r
	}
	all := resolved.all()
	for i, r := range all {
		if earlier, ok := last[r.key()]; ok && r.Properties == nil {
			earlier.Retained = r.Retained
			all[i] = earlier
		} else {
			all[i].Properties, _ = withoutPending(map[string]any(r.Properties)).(map[string]any)
		}
	}
	return all
}

// copyFrom sets what the state has of the stack itself, apart from its resources.
func (s *session) copyFrom(resolved *resolver) {
	s.state.Name, s.state.ID, s.state.Exists = resolved.stack.name, resolved.stack.id, true
	s.state.Parameters, s.state.Outputs = resolved.stack.parameters, map[string]output{}
	for name, value := range resolved.outputs() {
		s.state.Outputs[name] = output{jsonval.Text(seal.Reveal(value)), seal.HasSecret(value)}
	}
	s.state.Secrets = append(resolved.secrets(), s.givenSecrets()...)
}

// givenSecrets lists the request's values that are secret, which a parameter need not be NoEcho to get.
func (s *session) givenSecrets() []any {
	secrets := slices.Clone(s.secrets)
	for _, name := range sortedKeys(s.request.Variables) {
		if value := s.request.Variables[name]; seal.HasSecret(value) {
			secrets = append(secrets, seal.Reveal(value))
		}
	}
	return secrets
}
