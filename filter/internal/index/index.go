// Package index selects the rules that may match a message, so that the others are not
// evaluated. derive.go extracts constraints from a rule, build.go arranges them in a
// tree, and index.go searches it.
package index

import (
	"github.com/pushsieve/pushsieve/filter/internal/casefold"
	"github.com/pushsieve/pushsieve/filter/internal/eval"
	"github.com/pushsieve/pushsieve/filter/internal/index/lookup"
	"github.com/pushsieve/pushsieve/filter/internal/value"
)

// Index is a tree of buckets. The path to a bucket is a list of constraints that all its rules
// share, and each rule is in one bucket, so its size is linear in the rules. It is immutable,
// and safe for concurrent use.
//
// A probe returns node IDs. An ID below ruleCount is a rule, and the buckets follow, so a
// constraint that few rules share points directly to them.
type Index struct {
	ruleCount      int32
	buckets        []bucket // the first is the root
	UnindexedCount int
}

// maxCopiedRules is the size above which a bucket's rules are a run of their own.
const maxCopiedRules = 8

type bucket struct {
	rules  []int32 // candidates for every message that reaches this bucket
	probes *probeSet
}

// probeSet holds the sources to look up at a bucket, grouped by their base operand. If a group
// is large, the message's own keys select the probes to run.
type probeSet struct {
	system, attributes, paths []*probe
	byAttribute               map[string][]*probe // by folded key
	eventContext              []*probe            // those of attributes that may be inside a compressed event
	bySlot                    map[int][]*probe
}

// probe maps the value of one source to the nodes whose constraints it satisfies.
type probe struct {
	source
	table lookup.Table
	// listItems maps a value to the list parameters that hold it. All probes with Member keys share it.
	listItems *lookup.Table
}

// Search is the scratch memory of one traversal of an Index. The zero value is ready.
type Search struct {
	nodeIDs    []int32  // visited nodes, in order
	visited    []uint64 // nodeIDs as a bit set, all zero between traversals
	matchedIDs []int32
	listIDs    []int32
	rules      []int32 // the candidates that are not in a run
	candidates Candidates
	folded     []byte
	lookup     lookup.Scratch
}

// FindCandidates returns the rules that may match the message or fail on it. They are valid until the next call.
func (x *Index) FindCandidates(ev *eval.Evaluation, s *Search) *Candidates {
	if words := (int(x.ruleCount)+len(x.buckets))/64 + 1; len(s.visited) < words {
		s.visited = make([]uint64, words)
	}
	s.nodeIDs, s.rules, s.candidates.runs = append(s.nodeIDs[:0], x.ruleCount), s.rules[:0], s.candidates.runs[:0]
	for i := 0; i < len(s.nodeIDs); i++ {
		nodeID := s.nodeIDs[i]
		if nodeID < x.ruleCount {
			s.rules = append(s.rules, nodeID)
			continue
		}
		b := &x.buckets[nodeID-x.ruleCount]
		if len(b.rules) > maxCopiedRules {
			s.candidates.runs = append(s.candidates.runs, b.rules)
		} else {
			s.rules = append(s.rules, b.rules...)
		}
		if b.probes != nil {
			b.probes.run(ev, s)
		}
	}
	for _, id := range s.nodeIDs {
		s.visited[id/64] = 0
	}
	s.rules = s.candidates.collect(s.rules)
	return &s.candidates
}

func (s *Search) visit(nodeIDs []int32) {
	for _, id := range nodeIDs {
		if word, bit := &s.visited[id/64], uint64(1)<<(id%64); *word&bit == 0 {
			*word |= bit
			s.nodeIDs = append(s.nodeIDs, id)
		}
	}
}

func (p *probeSet) run(ev *eval.Evaluation, s *Search) {
	runProbes(ev, s, p.system)
	if p.byAttribute == nil {
		runProbes(ev, s, p.attributes)
	} else {
		for _, a := range ev.Message.Attributes {
			s.folded = casefold.Append(s.folded[:0], a.Key)
			runProbes(ev, s, p.byAttribute[string(s.folded)])
		}
		if ev.Message.MayBeCompressedEvent() {
			runProbes(ev, s, p.eventContext)
		}
	}
	if p.paths == nil {
		return
	}
	if found := ev.ReadPayload().Found(); p.bySlot == nil || ev.HasPayloadError() {
		runProbes(ev, s, p.paths)
	} else {
		for _, slot := range found {
			runProbes(ev, s, p.bySlot[slot])
		}
	}
}

func runProbes(ev *eval.Evaluation, s *Search, list []*probe) {
	for _, p := range list {
		p.run(ev, s, p.loops)
	}
}

func (p *probe) run(ev *eval.Evaluation, s *Search, loops []*eval.Quantifier) {
	if len(loops) == 0 {
		s.visit(p.lookUp(ev, s, p.operand.Eval(ev)))
		return
	}
	problem, _ := loops[0].ForEachElement(ev, func(int) bool {
		if !ev.ChargeElement() {
			s.visit(p.table.All())
			return false
		}
		p.run(ev, s, loops[1:])
		return !ev.IsCanceled()
	})
	s.visit(p.lookUp(ev, s, problem))
}

// lookUp returns the IDs of the nodes that v selects. They are valid until the next call.
func (p *probe) lookUp(ev *eval.Evaluation, s *Search, v value.Value) []int32 {
	switch {
	case v.Kind == value.KindUnknown:
		return nil
	case v.Kind == value.KindError || !ev.ChargeLookup(v, p.table.CountTextPasses()):
		return p.table.All()
	}
	s.matchedIDs = s.appendMatches(append(s.matchedIDs[:0], p.table.Present()...), &p.table, v)
	if p.listItems != nil {
		s.listIDs = s.appendMatches(s.listIDs[:0], p.listItems, v)
		for _, listID := range s.listIDs {
			s.matchedIDs = p.table.AppendMembers(s.matchedIDs, listID)
		}
	}
	return s.matchedIDs
}

// appendMatches appends the entries whose text or range key v passes.
func (s *Search) appendMatches(found []int32, table *lookup.Table, v value.Value) []int32 {
	if v.Kind.IsString() {
		found = table.AppendText(found, v.Text, &s.lookup)
	}
	for i := range table.Ranges() {
		ranges, converted := &table.Ranges()[i], v
		if v.Kind.IsMessageText() {
			converted = value.ParseAs(scaleKinds[ranges.Scale], v.Text)
		}
		if scale, isScalar := findScale(converted.Kind); isScalar && scale == ranges.Scale {
			found = ranges.AppendContaining(found, converted.AsFloat())
			s.candidates.runs = ranges.AppendRuns(s.candidates.runs, converted.AsFloat())
			if len(s.candidates.runs) > maxRuns { // as in a loop over a long array
				for _, run := range s.candidates.runs[maxRuns:] {
					found = append(found, run...)
				}
				s.candidates.runs = s.candidates.runs[:maxRuns]
			}
		}
	}
	return found
}
