package filetree

import (
	"fmt"
	"path"
	"strings"
)

// A source may have a name without its content: a link to somebody's home folder, or a file that could not be fetched.
// That is no reason to refuse the templates that never read it.

// AbsentSuffix ends the name under which Config gives such a file.
const AbsentSuffix = ".absent"

// absentPrefix starts the target of the link that stands for a file of AddAbsent. Any archive can hold that.
const absentPrefix = "/absent: "

// AddAbsent adds the name of a file whose content can't be had. The reason goes on from that name: "is too large".
func (s *Tree) AddAbsent(name, reason string) error { return s.AddLink(name, absentPrefix+reason) }

// WhyAbsent says why a file is not written with the tree, in words that go on from its name. It is empty if it is.
func (s *Tree) WhyAbsent(name string) string {
	link := s.files[name].link
	if link == "" || s.Resolve(name) != "" {
		return ""
	}
	if reason, ok := strings.CutPrefix(link, absentPrefix); ok {
		return reason
	}
	return fmt.Sprintf("is a link to %s, which leaves the source or goes round in a circle", link)
}

// IsLink reports whether a path is a link, or stands for an absent file.
func (s *Tree) IsLink(name string) bool { return s.files[name].link != "" }

// LinksAbove reports whether a path is a link that a source which starts further up might hold the target of.
func (s *Tree) LinksAbove(name string) bool {
	link := s.files[name].link
	return link != "" && !path.IsAbs(link) && s.Resolve(name) == "" && leaves(path.Join(path.Dir(name), link))
}
