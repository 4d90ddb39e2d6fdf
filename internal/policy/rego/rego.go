// Package rego runs policies that are written in Rego, as conftest would. They are compiled and evaluated in a child
// process, whose time and memory are capped, and which can open no file and no connection.
package rego

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"cmpd/internal/platform/child"
	"cmpd/internal/platform/fault"
)

// Role is the process.Role of the child.
const Role = "rego"

// Program is what conftest's flags --policy, --data and --namespace name.
type Program struct {
	// Name is the policy's, and stands for the name of a file that has none.
	Name       string
	Rego, Data Files
	Namespaces []string
	// WithoutInput is set for one that is asked before there is a plan.
	WithoutInput bool
	// OrderFields are those that data.cmpd can have when it is asked.
	OrderFields []string
}

// Result is one thing that a rule says.
type Result struct {
	// IsWarning is set for a warn rule, and not for deny or violation.
	IsWarning bool `json:",omitempty"`
	Message   string
	// Addresses are the texts in its metadata that may name its resource, the likeliest first.
	Addresses []string `json:",omitempty"`
}

// Outcome is what a program says of an input. Any of its texts may hold a secret.
type Outcome struct {
	Results []Result
	// Printed has what it printed, and a line for each exception that it made.
	Printed []string
	// Failure says why it could not be run to its end. It then has no results.
	Failure string
}

// Diagnosis is what compiling a program has found.
type Diagnosis struct {
	// Problems are located at the field rego, data or namespaces, and at a file of it.
	Problems fault.Problems
	Warnings []string
}

// request and reply are what parent and child send each other.
type (
	request struct {
		Program
		OnlyCompile bool
		Input       json.RawMessage `json:",omitempty"`
		Order       any
		Limits      limits
	}
	reply struct {
		Diagnosis
		Outcome
	}
)

// limits are those of one request.
type limits struct {
	CPU            time.Duration
	Memory, Output int
}

// limitsFor grows with each whole MB of the input, so that any plan can be read.
func limitsFor(input []byte) limits {
	megabytes := len(input) >> 20
	return limits{
		CPU: time.Duration(10+2*megabytes) * time.Second, Memory: (512 + 64*megabytes) << 20, Output: 16 << 20,
	}
}

// slowdown is how many times its processor time a child may take by the clock, on a busy machine.
const slowdown = 12

// Each request is compiled anew, so it sees nothing of an earlier one in the same child.
var children = child.NewPool(Role)

// Check compiles a program.
func Check(ctx context.Context, program Program) (Diagnosis, error) {
	answer, err := ask(ctx, request{Program: program, OnlyCompile: true, Limits: limitsFor(nil)})
	if answer.Failure != "" {
		answer.Problems.Add(regoField, "it can't be compiled: %s", answer.Failure)
	}
	return answer.Diagnosis, err
}

// Run evaluates a program on an input, which is JSON, with the order at data.cmpd. An error is no fault of the program.
func Run(ctx context.Context, program Program, input []byte, order any) (Outcome, error) {
	answer, err := ask(ctx, request{Program: program, Input: input, Order: order, Limits: limitsFor(input)})
	return answer.Outcome, err
}

func ask(ctx context.Context, asked request) (answer reply, err error) {
	process, err := children.Take()
	if err != nil {
		return reply{}, err
	}
	limited, cancel := context.WithTimeoutCause(ctx, slowdown*asked.Limits.CPU, child.ErrCPU)
	defer cancel()
	err = process.Converse(limited, func() error {
		if err := process.Send(asked); err != nil {
			return err
		}
		return process.Receive(&answer, asked.Limits.Output)
	})
	switch {
	case err == nil:
		process.Release()
		return answer, nil
	case ctx.Err() != nil:
		return reply{}, context.Cause(ctx)
	}
	return reply{Outcome: Outcome{Failure: asked.Limits.explain(err)}}, nil
}

// explain words the cause of a child's death.
func (l limits) explain(cause error) string {
	switch {
	case errors.Is(cause, child.ErrCPU):
		return fmt.Sprintf("it ran longer than %.0f s", l.CPU.Seconds())
	case errors.Is(cause, child.ErrMemory):
		return fmt.Sprintf("it used more than %d MB of memory", l.Memory>>20)
	case errors.Is(cause, child.ErrOutput):
		return fmt.Sprintf("its results are larger than %d MB", l.Output>>20)
	}
	return cause.Error()
}
