package cli

import (
	"errors"
	"time"

	"github.com/spf13/pflag"

	"cmpd/internal/defs"
)

// period is a flag's length of time, which may be in days or weeks. Forever is 0.
type period struct {
	text string
	into *time.Duration
}

func retentionFlag(flags *pflag.FlagSet, into *time.Duration, name, usual, what string) {
	*into = defs.Duration(usual).Value()
	flags.Var(&period{usual, into}, name, "how long "+what+", unless it is still needed; or forever")
}

func (p *period) String() string { return p.text }
func (p *period) Type() string   { return "period" }

// Set refuses 0, which could be taken for "keep nothing" as well as for "no limit".
func (p *period) Set(text string) error {
	var length defs.Duration
	if text != "forever" && (text == "" || length.DecodeValue(text) != nil) {
		return errors.New("this must be forever, or a time from a second to 20 years, such as 12h, 90d or 52w")
	}
	p.text, *p.into = text, length.Value()
	return nil
}
