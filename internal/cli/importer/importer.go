// Package importer converts exports of Pub/Sub subscriptions and Service Bus rules to a rules file.
// Each subscription gets a target of its own, so it receives as many copies as it did.
package importer

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pushsieve/pushsieve/internal/cli/terminal"
	"github.com/pushsieve/pushsieve/internal/rules"
	"github.com/pushsieve/pushsieve/internal/rules/rulesfile"
)

// File is the content of one export.
type File struct {
	Name    string
	Content []byte
}

// Result is a rules file, and all that the user must know about it.
type Result struct {
	// Document is nil if nothing could be imported.
	Document                []byte
	RouteCount, TargetCount int
	Notes                   []Note
}

// NoteKind says how much of a Note's subjects is in the rules file.
type NoteKind string

// The kinds of Note, from most to least severe.
const (
	NotImported    NoteKind = "not imported"
	NotCarriedOver NoteKind = "not carried over"
	ToDo           NoteKind = "to do"
	Warning        NoteKind = "warning"
)

var noteKinds = []NoteKind{NotImported, NotCarriedOver, ToDo, Warning}

// Note is one finding and every subscription, rule or variable that it applies to. It holds no secret.
type Note struct {
	Kind     NoteKind
	Text     string
	Subjects []string
}

// String returns the text, and an indented line for each subject.
func (n Note) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\n", n.Kind, terminal.QuoteControlCharacters(n.Text))
	for _, subject := range n.Subjects {
		fmt.Fprintf(&b, "    %s\n", terminal.QuoteControlCharacters(subject))
	}
	return b.String()
}

var errRepeatedEntry = errors.New("a repeated entry; only the first with this name was read")

type noteKey struct {
	kind NoteKind
	text string
}

// builder accumulates a rules file and its notes.
type builder struct {
	sys, targets, routes                   []*yaml.Node
	targetNames, routeNames, variableNames nameSet
	notes                                  []Note
	noteIndexes                            map[noteKey]int
}

func newBuilder() *builder {
	return &builder{targetNames: nameSet{}, routeNames: nameSet{}, variableNames: nameSet{}, noteIndexes: map[noteKey]int{}}
}

func (b *builder) addNote(kind NoteKind, text, subject string) {
	index, exists := b.noteIndexes[noteKey{kind, text}]
	if !exists {
		index = len(b.notes)
		b.noteIndexes[noteKey{kind, text}], b.notes = index, append(b.notes, Note{Kind: kind, Text: text})
	}
	b.notes[index].Subjects = append(b.notes[index].Subjects, subject)
}

// addRoute appends route if it loads beside the given sys and targets entries. Loading it alone
// attributes each problem to its subject, and keeps one invalid rule from invalidating the file.
func (b *builder) addRoute(subject string, route *yaml.Node, sys, targets []*yaml.Node) error {
	_, ruleSet, err := writeAndLoad(sys, targets, []*yaml.Node{route})
	if problems, ok := errors.AsType[rules.Problems](err); ok {
		return fmt.Errorf("%s; %s", problems[0].Problem, problems[0].Remedy)
	} else if err != nil {
		return err
	}
	for _, warning := range ruleSet.Warnings {
		b.addNote(Warning, warning.Problem+"; "+warning.Remedy, subject)
	}
	b.routes = append(b.routes, route)
	return nil
}

// buildResult returns the notes even with an error.
func (b *builder) buildResult() (Result, error) {
	result := Result{RouteCount: len(b.routes), TargetCount: len(b.targets) / 2}
	for _, kind := range noteKinds {
		for _, note := range b.notes {
			if note.Kind == kind {
				result.Notes = append(result.Notes, note)
			}
		}
	}
	if len(b.routes) == 0 {
		return result, errors.New("the export has no subscription or rule that can be imported")
	}
	document, _, err := writeAndLoad(b.sys, b.targets, b.routes)
	if err == nil {
		result.Document = document
	}
	return result, err
}

func writeAndLoad(sys, targets, routes []*yaml.Node) ([]byte, *rules.RuleSet, error) {
	root := newMapping(newText("targets"), newMapping(targets...), newText("routes"), &yaml.Node{Kind: yaml.SequenceNode, Content: routes})
	if len(sys) > 0 {
		appendEntry(root, "sys", newMapping(sys...))
	}
	document, err := rulesfile.Write(root)
	if err != nil {
		return nil, nil, err
	}
	ruleSet, err := rulesfile.Load("(imported rules)", document, rules.Options{})
	return document, ruleSet, err
}
