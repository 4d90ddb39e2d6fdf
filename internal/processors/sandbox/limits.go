package sandbox

import (
	"errors"
	"fmt"
	"time"

	"cmpd/internal/platform/child"
)

const maxStack = 64 << 20

// limits are those of one call.
type limits struct {
	time           time.Duration
	memory, output int
}

// limits grow with each whole MB of the call's text, so that a script can parse any state that it is given.
func (c Call) limits() limits {
	size := 0
	for _, arg := range c.Args {
		text, _ := arg.(string)
		size += len(text)
	}
	megabytes := size >> 20
	return limits{
		time:   time.Duration(10+2*megabytes) * time.Second,
		memory: (512 + 32*megabytes) << 20, output: (64 + 4*megabytes) << 20,
	}
}

func (l limits) tooLong() string { return fmt.Sprintf("it ran longer than %.0f s", l.time.Seconds()) }

// explain words the cause of a child's death.
func (l limits) explain(cause error) string {
	switch {
	case errors.Is(cause, child.ErrOutput):
		return fmt.Sprintf("its output is larger than %d MB", l.output>>20)
	case errors.Is(cause, child.ErrStack):
		return tooDeep
	case errors.Is(cause, child.ErrMemory):
		return fmt.Sprintf("it used more than %d MB of memory", l.memory>>20)
	}
	return cause.Error()
}
