package shop

import (
	"context"
	"io"
	"regexp"

	"github.com/a-h/templ"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// markdown leaves out a README's own HTML. Alignment is left out too, since it would be an inline style.
var markdown = goldmark.New(
	goldmark.WithExtensions(extension.Strikethrough,
		extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignNone))),
	goldmark.WithParserOptions(parser.WithASTTransformers(util.Prioritized(readmeSanitizer{}, 1000))),
)

var outside = regexp.MustCompile(`^(?i:https?://|mailto:)`)

// readmeSanitizer fits a README into a page.
// Only a link to elsewhere stays one, and an image becomes its text, so that nothing is loaded.
type readmeSanitizer struct{}

func (readmeSanitizer) Transform(document *ast.Document, reader text.Reader, _ parser.Context) {
	var unwrapped []ast.Node
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.Heading:
			n.Level = min(n.Level+2, 6)
		case *ast.Image:
			unwrapped = append(unwrapped, n)
		case *ast.Link:
			if !outside.Match(n.Destination) || n.FirstChild() == nil || n.FirstChild().Kind() == ast.KindImage {
				unwrapped = append(unwrapped, n)
			}
		case *ast.AutoLink:
			if !outside.Match(n.URL(reader.Source())) {
				n.AppendChild(n, ast.NewString(n.Label(reader.Source())))
				unwrapped = append(unwrapped, n)
			}
		}
		return ast.WalkContinue, nil
	})
	for _, node := range unwrapped {
		for node.HasChildren() {
			node.Parent().InsertBefore(node.Parent(), node, node.FirstChild())
		}
		node.Parent().RemoveChild(node.Parent(), node)
	}
}

func readme(source []byte) templ.Component {
	return templ.ComponentFunc(func(_ context.Context, w io.Writer) error { return markdown.Convert(source, w) })
}
