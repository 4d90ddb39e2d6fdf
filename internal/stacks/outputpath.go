package stacks

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// OutputPath is an output's name, and a way into its value: subnets[0].id, or tags["cost.center"].
type OutputPath struct {
	Name string
	keys []string
	// written is all of it, as it was given.
	written string
}

func (p OutputPath) String() string { return p.written }

var (
	outputName = regexp.MustCompile(`^[^.\[]+`)
	pathStep   = regexp.MustCompile(`^(?:\.([^.\[]+)|\[(\d+)\]|\[("(?:[^"\\]|\\.)*")\])`)
)

// ParseOutputPath reads what follows the stack's name and its dot.
func ParseOutputPath(text string) (OutputPath, error) {
	path := OutputPath{Name: outputName.FindString(text), written: text}
	rest := text[len(path.Name):]
	for step := pathStep.FindStringSubmatch(rest); step != nil; step = pathStep.FindStringSubmatch(rest) {
		quoted, _ := strconv.Unquote(step[3]) // it is empty for the other two kinds
		path.keys, rest = append(path.keys, step[1]+step[2]+quoted), rest[len(step[0]):]
	}
	if path.Name == "" || rest != "" {
		return path, fault.New(fault.Invalid, `%.200q is no output's name with a path, such as subnets[0].id`, text)
	}
	return path, nil
}

// Follow gives the part of an output's value that the path leads to. What is inside a masked value is masked too.
func (p OutputPath) Follow(value any) (any, error) {
	for _, key := range p.keys {
		if value == seal.Mask {
			break
		}
		child, ok := jsonval.Child(value, key)
		if !ok {
			members, _ := value.(map[string]any)
			return nil, fault.New(fault.Invalid, "the path %s leads nowhere: what is there has no %q%s",
				p.written, key, fault.Suggest(key, defs.Keys(members)))
		}
		value = child
	}
	return value, nil
}

// splitsOf gives each way to read STACK.NAME as a stack and the rest, since a stack's name may have dots too. The
// longest name comes first.
func splitsOf(reference string) (splits [][2]string) {
	head, _, _ := strings.Cut(reference, "[")
	for dot := strings.LastIndexByte(head, '.'); dot > 0; dot = strings.LastIndexByte(head[:dot], '.') {
		if dot <= 63 {
			splits = append(splits, [2]string{reference[:dot], reference[dot+1:]})
		}
	}
	return splits
}

// FindOutput reads STACK.NAME with its path, among the stacks whose outputs the caller may take.
func FindOutput(ctx context.Context, db postgres.DB, caller auth.Caller, reference string) (*Stack, OutputPath, error) {
	var ended *Stack
	var rest string
	notFound := fault.New(fault.Invalid,
		`another stack's output is written as {"$output": "STACK.NAME"}, with no other key`)
	for _, split := range splitsOf(reference) {
		stack, err := FindSource(ctx, db, caller, split[0])
		switch {
		case fault.CodeOf(err) == fault.NotFound:
			notFound = err
		case err != nil:
			return nil, OutputPath{}, err
		case stack.EndedAt == nil:
			path, err := ParseOutputPath(split[1])
			return stack, path, err
		case ended == nil:
			ended, rest = stack, split[1]
		}
	}
	if ended == nil {
		return nil, OutputPath{}, notFound
	}
	return nil, OutputPath{}, fault.New(fault.Invalid,
		"this takes the output %s of the stack %s, which is %s: give it another value", rest, ended.Name, ended.Status)
}
