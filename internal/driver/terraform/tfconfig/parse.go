package tfconfig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"cmpd/internal/driver"
)

func parseFile(name string, data []byte) (hcl.Body, hcl.Diagnostics) {
	if err := driver.Enter(name); err != nil {
		return nil, problemAt(hcl.Range{Filename: name, Start: hcl.InitialPos}, "%s", err)
	}
	if problems := checkNesting(name, data); problems != nil {
		return nil, problems
	}
	if strings.HasSuffix(name, ".json") {
		file, problems := hcljson.Parse(data, name)
		return file.Body, problems
	}
	file, problems := hclsyntax.ParseConfig(data, name, hcl.InitialPos)
	return file.Body, problems
}

// enter says which file the work at hand is on. That has been parsed, so it is not one to keep out of.
func enter(where hcl.Range) { _ = driver.Enter(where.Filename) }

const maxNesting, maxTokens = 5000, 400_000

// checkNesting refuses at once, and with its line, what would overflow the parser's stack. In the CLI, which has no
// second process to read in, it is the only guard.
func checkNesting(name string, data []byte) hcl.Diagnostics {
	// Counting is far quicker than lexing, and settles it for nearly every file.
	signs := 0
	for _, sign := range []byte("{[(-!+*/%&|<>?=") {
		signs += bytes.Count(data, []byte{sign})
	}
	if len(data) <= maxTokens && signs <= maxNesting {
		return nil
	}
	if strings.HasSuffix(name, ".json") {
		if err := json.Unmarshal(data, new(json.RawMessage)); err != nil && strings.Contains(err.Error(), "max depth") {
			return problemAt(hcl.Range{Filename: name, Start: hcl.InitialPos}, "the file is nested too deep")
		}
		return nil
	}
	tokens, _ := hclsyntax.LexConfig(data, name, hcl.InitialPos)
	if len(tokens) > maxTokens {
		return problemAt(tokens[maxTokens].Range, "the file has more than %d words and signs", maxTokens)
	}
	if token := tooDeep(tokens); token != nil {
		return problemAt(token.Range, "this is nested more than %d deep, in brackets or operators", maxNesting)
	}
	return nil
}

// tooDeep finds where the brackets that are open, and the operators so far of each expression in them, are too many.
func tooDeep(tokens hclsyntax.Tokens) *hclsyntax.Token {
	type bracket struct {
		kind hclsyntax.TokenType
		// depth is that of the start of an expression in it.
		depth int
	}
	open, depth := []bracket{{hclsyntax.TokenOBrace, 0}}, 0
	for i, token := range tokens {
		inner := open[len(open)-1]
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen,
			hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			depth++
			open = append(open, bracket{token.Type, depth})
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			open, depth = open[:max(1, len(open)-1)], max(0, inner.depth-1)
		case hclsyntax.TokenComma:
			depth = inner.depth
		case hclsyntax.TokenNewline, hclsyntax.TokenComment:
			if inner.kind == hclsyntax.TokenOBrace && bytes.HasSuffix(token.Bytes, []byte("\n")) {
				depth = inner.depth
			}
		case hclsyntax.TokenMinus, hclsyntax.TokenBang, hclsyntax.TokenPlus, hclsyntax.TokenStar, hclsyntax.TokenSlash,
			hclsyntax.TokenPercent, hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenQuestion,
			hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq,
			hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
			depth++
		}
		if depth > maxNesting {
			return &tokens[i]
		}
	}
	return nil
}

func problemAt(where hcl.Range, format string, args ...any) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: fmt.Sprintf(format, args...), Subject: &where}}
}
