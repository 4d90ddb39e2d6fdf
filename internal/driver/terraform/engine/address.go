package engine

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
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

// CheckAddress is an error unless text is the address of a resource or a module. No such text is a flag, or more HCL than an address.
func CheckAddress(text string) error {
	if len(text) > 2000 || !addressShape().MatchString(text) || interpolation.MatchString(text) {
		return errors.New(`this must be an address, such as aws_vpc.main or module.db.aws_subnet.a["x"]`)
	}
	return nil
}

var interpolation = regexp.MustCompile(`[^$]\$\{|[^%]%\{`)

func writeImports(root string, ids map[string]string) error {
	if len(ids) == 0 {
		return nil
	}
	var text []byte
	for address, id := range ids {
		text = fmt.Appendf(text, "import {\n  to = %s\n  id = %s\n}\n", address, quote(id))
	}
	return writeFile(filepath.Join(root, "cmpd_import.tf"), text)
}
