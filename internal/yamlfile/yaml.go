package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/remit/remit/internal/limit"
)

var (
	tabsOnly    = regexp.MustCompile(`(?m)^ *\t[ \t]*$`)
	tabIndent   = regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`)
	bareStar    = regexp.MustCompile(`(^|[\s\[{,])\*\s*($|[,\]}#:])`)
	plainNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?$`)
	// ambiguous matches what YAML 1.1 and 1.2 read differently, or read as a
	// type that JSON lacks: yes, 010, 0x1F, 1_000, 1e3, 1:30, .inf, 2026-01-31.
	ambiguous = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|[-+]?\.(inf|nan)|[-+]?0(x[0-9a-f_]+|o[0-7_]+|b[01_]+)|` +
		`[-+]?([0-9][0-9_]*(:[0-5]?[0-9])*(\.[0-9_]*)?|\.[0-9][0-9_]*)(e[-+]?[0-9]+)?|[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}([t ].*)?)$`)
)

func (f *File) fromYAML(text []byte) error {
	tokens := lexer.Tokenize(string(tabsOnly.ReplaceAll(text, nil)))
	if err := f.checkNesting(tokens); err != nil {
		return err
	}
	parsed, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return f.syntaxError(text, err)
	}
	var body ast.Node
	for _, document := range parsed.Docs {
		if document.Body == nil || document.Body.Type() == ast.DirectiveType {
			continue
		}
		if body != nil {
			return f.errorAt(lineOf(document.Body), "a second YAML document starts here; a file holds one")
		}
		body = document.Body
	}
	if body == nil {
		return f.errorAt(1, "the file is empty")
	}
	c := converter{File: f, anchors: map[string][]byte{}}
	if err := c.value(body, "", 0); err != nil {
		return err
	}
	f.JSON = c.out
	return nil
}

// checkNesting runs before the parser, whose cost grows with the square of the depth.
func (f *File) checkNesting(tokens token.Tokens) error {
	flow, block, line := 0, 0, 0
	for _, t := range tokens {
		if t.Position.Line != line {
			line, block = t.Position.Line, 0
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			flow++
		case token.SequenceEndType, token.MappingEndType:
			flow--
		case token.SequenceEntryType, token.MappingKeyType:
			block++
		}
		if flow+block > limit.JSONDepth {
			return f.tooDeep(line)
		}
	}
	return nil
}

func (f *File) syntaxError(text []byte, err error) error {
	if at := tabIndent.FindIndex(text); at != nil {
		return f.errorAt(1+bytes.Count(text[:at[0]], []byte("\n")), "this line is indented with a tab; YAML needs spaces")
	}
	syntax, ok := errors.AsType[yaml.Error](err)
	if !ok || syntax.GetToken() == nil {
		return f.errorAt(1, "not valid YAML")
	}
	// The library's own text would quote the source, which may hold a password.
	line := syntax.GetToken().Position.Line
	for number, source := range bytes.SplitN(text, []byte("\n"), line+1) {
		if number >= line-2 && number < line && bareStar.Match(source) {
			return f.bareStar(number + 1)
		}
	}
	return f.errorAt(line, "not valid YAML: %s", syntax.GetMessage())
}

func (f *File) bareStar(line int) error {
	return f.errorAt(line, `YAML reads * as an alias; write it in quotes: "*"`)
}

// A converter writes a YAML tree as JSON.
type converter struct {
	*File
	out     []byte
	anchors map[string][]byte
}

func (c *converter) value(node ast.Node, at jsontext.Pointer, depth int) error {
	line := lineOf(node)
	if depth > limit.JSONDepth {
		return c.tooDeep(line)
	}
	if c.lines[at] == 0 && len(at) <= longestLocated {
		c.lines[at] = line
	}
	switch node := node.(type) {
	case *ast.MappingNode:
		return c.mapping(node.Values, at, depth)
	case *ast.MappingValueNode:
		return c.mapping([]*ast.MappingValueNode{node}, at, depth)
	case *ast.SequenceNode:
		return c.sequence(node.Values, at, depth)
	case *ast.AnchorNode:
		start := len(c.out)
		err := c.value(node.Value, at, depth)
		c.anchors[node.Name.GetToken().Value] = c.out[start:len(c.out):len(c.out)]
		return err
	case *ast.AliasNode:
		return c.alias(node)
	case *ast.LiteralNode:
		return c.text(node.Value.Value)
	case *ast.NullNode:
		c.out = append(c.out, "null"...)
		return nil
	case *ast.TagNode:
		return c.errorAt(line, "YAML tags are not supported; write text in quotes instead")
	case ast.ScalarNode:
		return c.scalar(node.GetToken())
	}
	return c.errorAt(line, "this YAML form is not supported")
}

func (c *converter) mapping(members []*ast.MappingValueNode, at jsontext.Pointer, depth int) error {
	seen := make(map[string]bool, len(members))
	c.out = append(c.out, '{')
	for i, member := range members {
		line, name := lineOf(member.Key), member.Key.GetToken().Value
		switch member.Key.(type) {
		case *ast.MergeKeyNode:
			return c.errorAt(line, "merge keys (<<) are not supported; write the keys out, or use an alias for the whole value")
		case *ast.AliasNode:
			return c.bareStar(line)
		case *ast.AnchorNode, *ast.TagNode, *ast.MappingKeyNode, *ast.LiteralNode:
			return c.errorAt(line, "a key must be plain or quoted text")
		}
		pointer := at.AppendToken(name)
		if seen[name] {
			return c.duplicate(line, pointer)
		}
		if seen[name] = true; len(pointer) <= longestLocated {
			c.lines[pointer] = line
		}
		if i > 0 {
			c.out = append(c.out, ',')
		}
		if err := c.text(name); err != nil {
			return err
		}
		c.out = append(c.out, ':')
		if err := c.value(member.Value, pointer, depth+1); err != nil {
			return err
		}
	}
	c.out = append(c.out, '}')
	return nil
}

func (c *converter) sequence(elements []ast.Node, at jsontext.Pointer, depth int) error {
	c.out = append(c.out, '[')
	for i, element := range elements {
		if i > 0 {
			c.out = append(c.out, ',')
		}
		if err := c.value(element, at.AppendToken(strconv.Itoa(i)), depth+1); err != nil {
			return err
		}
	}
	c.out = append(c.out, ']')
	return nil
}

func (c *converter) alias(node *ast.AliasNode) error {
	name := node.Value.GetToken()
	value, ok := c.anchors[name.Value]
	switch line := lineOf(node); {
	case name.Position.Line != line || name.Position.Column != node.GetToken().Position.Column+1:
		return c.bareStar(line)
	case !ok:
		return c.errorAt(line, "YAML reads *%s as an alias, and no anchor has that name; write text in quotes", name.Value)
	case len(c.out)+len(value) > limit.FileBytes:
		return c.errorAt(line, "aliases expand the file past %d MiB", limit.FileBytes>>20)
	}
	c.out = append(c.out, value...)
	return nil
}

func (c *converter) scalar(t *token.Token) error {
	switch text := t.Value; {
	case t.Type == token.SingleQuoteType, t.Type == token.DoubleQuoteType:
		return c.text(text)
	case strings.Contains(strings.TrimSpace(t.Origin), "\t"):
		// The library would drop the tab and join the words.
		return c.errorAt(t.Position.Line, "this value holds a tab; write it in quotes")
	case t.Type == token.BoolType:
		c.out = append(c.out, strings.ToLower(text)...)
	case plainNumber.MatchString(text):
		c.out = append(c.out, text...)
	case ambiguous.MatchString(text):
		return c.errorAt(t.Position.Line, "YAML readers disagree on the type of %s; write %q for text, or true, false or a plain decimal number", text, text)
	default:
		return c.text(text)
	}
	return nil
}

func (c *converter) text(text string) (err error) {
	if c.out, err = jsontext.AppendQuote(c.out, text); err != nil {
		return fmt.Errorf("%s: %w", c.Name, err)
	}
	return nil
}

func lineOf(node ast.Node) int {
	if node == nil || node.GetToken() == nil {
		return 1
	}
	return node.GetToken().Position.Line
}
