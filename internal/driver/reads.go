package driver

// StateRead is a state outside the stack, whose outputs its template reads.
type StateRead struct {
	// By is the address of what reads it, or of the first of several.
	By string
	// Doubt, if set, says why it is not known which state that is.
	Doubt   string
	Address StateAddress
	// Outputs are those that the template names. With TakesAll, it may use any.
	Outputs  []string
	TakesAll bool
}

// OutputSource says where a run gets the outputs for a StateRead.
type OutputSource int

// The sources.
const (
	// FromBackend leaves the read to the engine, as it is written.
	FromBackend OutputSource = iota
	// FromStack gives it those of the stack that has taken the state over.
	FromStack
	// FromOwnState is for a template that reads the former state of its own stack.
	FromOwnState
	// FromLastRead gives it what it read last, as its stack's state has that.
	FromLastRead
)

// TakenOutputs answer a StateRead. Outputs is set for FromStack.
type TakenOutputs struct {
	Source  OutputSource
	Outputs map[string]Output
}

// OutputsFormat writes outputs of any engine as a state that holds nothing else, for a plain engine to read.
type OutputsFormat func(outputs map[string]Output) ([]byte, error)
