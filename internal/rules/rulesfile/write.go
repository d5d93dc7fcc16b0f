package rulesfile

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

var sectionOrder = []string{"include", "audit", "retry", "dead_letter", "dedup", "sys", "parameters", "payloads", "schemas", "targets", "routes", "tests"}

const maxFlowWidth = 80

// Write formats a rules document: sections in a fixed order with a blank line between them, two-space
// indentation, short collections on one line, and no folded lines. root is a mapping with no aliases,
// such as yaml.Node.Encode makes of a struct. Write changes its styles, and keeps its head comments.
func Write(root *yaml.Node) ([]byte, error) {
	sections := slices.SortedStableFunc(slices.Chunk(root.Content, 2), func(a, b []*yaml.Node) int {
		return slices.Index(sectionOrder, a[0].Value) - slices.Index(sectionOrder, b[0].Value)
	})
	var document []byte
	for i, pair := range sections {
		if i > 0 {
			document = append(document, '\n')
		}
		setStyles(&yaml.Node{Kind: yaml.MappingNode, Content: pair}, 0)
		var err error
		if document, err = appendSection(document, *pair[0], *pair[1]); err != nil {
			return nil, err
		}
	}
	return document, nil
}

// appendSection encodes a long section in chunks, because the encoder keeps about 1 KB for each node until it ends.
func appendSection(dst []byte, key, value yaml.Node) ([]byte, error) {
	const maxChunkNodes = 200 // even, so that a mapping is split between its entries
	for remaining, isFirst := value.Content, true; isFirst || len(remaining) > 0; isFirst = false {
		nodeCount := min(len(remaining), maxChunkNodes)
		value.Content, remaining = remaining[:nodeCount], remaining[nodeCount:]
		section := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{&key, &value}}
		text, err := yaml.Dump(section, yaml.WithIndent(2), yaml.WithLineWidth(-1), yaml.WithCompactSeqIndent(false))
		if err != nil {
			return nil, err
		}
		if !isFirst {
			_, text, _ = bytes.Cut(text, []byte("\n")) // the key's line
		}
		dst, key.HeadComment, value.HeadComment = append(dst, text...), "", ""
	}
	return dst, nil
}

// wordPattern matches text that needs no quotes inside brackets.
var wordPattern = regexp.MustCompile(`^[\w.-]+$`)

// blockTextPattern matches text that a literal block holds exactly, whatever follows it.
var blockTextPattern = regexp.MustCompile(`^[!-~](?:[ -~\t\n]*[!-~])?\n?$`)

func setStyles(node *yaml.Node, depth int) {
	if node.Kind == yaml.ScalarNode {
		isBlock := node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 || strings.Contains(node.Value, "\n")
		if isBlock && node.Tag == "!!str" && blockTextPattern.MatchString(node.Value) {
			node.Style = yaml.LiteralStyle
		} else if isBlock {
			node.Style = yaml.DoubleQuotedStyle | node.Style&yaml.TaggedStyle
		}
		return
	}
	// A section and its entries are blocks, and so is a mapping that was one.
	isFlow := node.Kind == yaml.SequenceNode && depth > 1 || node.Style&yaml.FlowStyle != 0 && depth > 2
	width := 0
	for i, child := range node.Content {
		setStyles(child, depth+1)
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Tag == "!!str" && wordPattern.MatchString(child.Value) {
			child.Style = 0 // the encoder quotes a key that would not be read as text
		}
		isQuoted := child.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
		isFlow = isFlow && child.Kind == yaml.ScalarNode && child.HeadComment == "" && child.Style&yaml.LiteralStyle == 0 && (isQuoted || wordPattern.MatchString(child.Value))
		width += len(child.Value) + len(", ")
	}
	if node.Style = 0; isFlow && width <= maxFlowWidth {
		node.Style = yaml.FlowStyle
	}
}
