package terraform

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
)

const (
	addressName = `[\pL_][\pL\pN\pM_-]*`
	addressKey  = `(\[(\d+|"(\\.|[^"\\\pC])*")\])?`
)

// addressShape is compiled late, since that would take a good part of each supervisor's start.
var addressShape = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^` + addressName + `(\.` + addressName + addressKey + `)+$`)
})

var interpolation = regexp.MustCompile(`[^$]\$\{|[^%]%\{`)

// CheckAddress takes the address of a resource or a module. No such text is a flag, or more HCL than an address.
func (Driver) CheckAddress(text string) error {
	if len(text) > 2000 || !addressShape().MatchString(text) || interpolation.MatchString(text) {
		return errors.New(`this must be an address, such as aws_vpc.main or module.db.aws_subnet.a["x"]`)
	}
	return nil
}

// CheckMove refuses to move a resource to another type.
func (Driver) CheckMove(from, to string) error {
	if typeAt(from) != typeAt(to) {
		return fmt.Errorf("a %s can only move to the address of another", typeAt(from))
	}
	return nil
}

var instanceKey = regexp.MustCompile(`\[(\d+|"(\\.|[^"\\])*")\]`)

// typeAt gives the type of the resource at an address, or module.
func typeAt(address string) string {
	parts := strings.Split(instanceKey.ReplaceAllString(address, ""), ".")
	return parts[max(0, len(parts)-2)]
}
