package index

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/pushsieve/pushsieve/filter/internal/casefold"
	"github.com/pushsieve/pushsieve/filter/internal/eval"
	"github.com/pushsieve/pushsieve/filter/internal/index/lookup"
	"github.com/pushsieve/pushsieve/filter/internal/jsonpath"
	"github.com/pushsieve/pushsieve/filter/internal/value"
)

const (
	// maxScannedRules is the largest rule count for which evaluation beats another index level.
	maxScannedRules = 2
	// maxScannedProbes is the largest probe count for which running them all beats a map lookup.
	maxScannedProbes = 8
	// minOverlapCount is the floor of rank.overlapCount: a smaller overlap is not penalized.
	minOverlapCount = 8
)

// builder interns the sources, checks and constraints of a set of rules, ranks each rule's
// constraints, and indexes the rule by them in that order.
type builder struct {
	Index
	paths      *jsonpath.Paths
	isSkipping bool

	sources       []sourceStats
	sourceIDs     map[string]int32
	checks        []checkStats
	checkIDs      map[checkKey]int32
	constraints   []constraintStats
	constraintIDs map[string]int32 // of constraints with several checks
	listIDs       map[*eval.List]int32
	listItems     *lookup.Table
}

type sourceStats struct {
	source
	checkCount int
	// lows and highs are the sorted ends of the ranges on the source.
	lows, highs []float64
}

type checkKey struct {
	source int32
	key    lookup.Key
}

type checkStats struct {
	checkKey
	constraintCount int32 // how many constraints contain the check
	singletonID     int32 // one plus the ID of the constraint that has only this check, or 0
}

type constraintStats struct {
	checks []int32
	rank   rank
}

// rank orders constraints, lowest first. Rules with the same constraint share a bucket that is
// split again, so the cost of a constraint is not its rule count but overlapCount: how many
// distinct constraints one value would satisfy. Ties prefer a constraint that does not read
// the payload, then a source with more checks.
type rank struct{ overlapCount, readsPayload, negatedCheckCount, source int32 }

func (a rank) compare(b rank) int {
	return int(cmp.Or(a.overlapCount-b.overlapCount, a.readsPayload-b.readsPayload, a.negatedCheckCount-b.negatedCheckCount, a.source-b.source))
}

// entry is a rule with the constraints that it has not been indexed by yet.
type entry struct {
	rule        int32
	constraints []int32
}

// Build indexes rules. paths must already hold their payload paths. isSkipping says that the caller
// may skip most candidates, which makes it worth more memory not to list them.
func Build(rules []eval.Condition, paths *jsonpath.Paths, isSkipping bool) Index {
	b := builder{
		ruleCount:     int32(len(rules)),
		paths:         paths,
		isSkipping:    isSkipping,
		sourceIDs:     map[string]int32{},
		checkIDs:      make(map[checkKey]int32, len(rules)),
		checks:        make([]checkStats, 0, len(rules)),
		constraints:   make([]constraintStats, 0, len(rules)),
		constraintIDs: map[string]int32{},
		listIDs:       map[*eval.List]int32{},
		listItems:     new(lookup.Table),
	}
	entries := make([]entry, len(rules))
	for i, rule := range rules {
		constraints := deriveConstraints(rule, true)
		if !slices.ContainsFunc(constraints, func(result constraint) bool { return !result.presenceOnly }) {
			b.UnindexedCount++
		}
		entries[i] = entry{int32(i), make([]int32, len(constraints))}
		for j, result := range constraints {
			entries[i].constraints[j] = b.internConstraint(result)
		}
	}
	b.rankConstraints()
	for _, e := range entries {
		slices.SortStableFunc(e.constraints, func(x, y int32) int { return b.constraints[x].rank.compare(b.constraints[y].rank) })
	}
	b.listItems.Seal()
	b.addBucket(entries)
	return b.Index
}

// internList adds the items of list to listItems, once however many rules use it.
func (b *builder) internList(list *eval.List) int32 {
	id, known := b.listIDs[list]
	if !known {
		id = int32(len(b.listIDs))
		b.listIDs[list] = id
		for _, item := range list.Items {
			key, _ := newComparisonKey(value.OpEqual, eval.ConstantValue(item)) // the list is indexable
			b.listItems.Add(key, id)
		}
	}
	return id
}

func (b *builder) internCheck(c check) int32 {
	if c.list != nil {
		c.key.List = b.internList(c.list)
	}
	source, known := b.sourceIDs[c.id]
	if !known {
		source = int32(len(b.sources))
		b.sourceIDs[c.id], b.sources = source, append(b.sources, sourceStats{source: c.source})
	}
	key := checkKey{source, c.key}
	id, known := b.checkIDs[key]
	if !known {
		id = int32(len(b.checks))
		b.checkIDs[key], b.checks = id, append(b.checks, checkStats{checkKey: key})
		stats := &b.sources[source]
		if stats.checkCount++; c.key.Form == lookup.Range {
			stats.lows, stats.highs = append(stats.lows, c.key.Low), append(stats.highs, c.key.High)
		}
	}
	return id
}

func (b *builder) internConstraint(result constraint) int32 {
	checks := make([]int32, len(result.checks))
	for i, c := range result.checks {
		checks[i] = b.internCheck(c)
	}
	slices.Sort(checks)
	if checks = slices.Compact(checks); len(checks) == 1 {
		singletonID := &b.checks[checks[0]].singletonID
		if *singletonID == 0 {
			*singletonID = b.addConstraint(checks) + 1
		}
		return *singletonID - 1
	}
	name := make([]byte, 0, 64)
	for _, id := range checks {
		name = binary.AppendUvarint(name, uint64(id))
	}
	id, known := b.constraintIDs[string(name)]
	if !known {
		id = b.addConstraint(checks)
		b.constraintIDs[string(name)] = id
	}
	return id
}

func (b *builder) addConstraint(checks []int32) int32 {
	for _, id := range checks {
		b.checks[id].constraintCount++
	}
	b.constraints = append(b.constraints, constraintStats{checks: checks})
	return int32(len(b.constraints) - 1)
}

func (b *builder) rankConstraints() {
	for _, s := range b.sources {
		slices.Sort(s.lows)
		slices.Sort(s.highs)
	}
	for i := range b.constraints {
		result := &b.constraints[i]
		first := b.checks[result.checks[0]].source
		result.rank = rank{overlapCount: minOverlapCount, negatedCheckCount: -int32(b.sources[first].checkCount), source: first}
		for _, id := range result.checks {
			c := &b.checks[id]
			s := &b.sources[c.source]
			result.rank.overlapCount = max(result.rank.overlapCount, c.constraintCount+s.countOverlaps(c.key))
			switch s.base.(type) {
			case *eval.Path, *eval.Call:
				result.rank.readsPayload = 1
			}
		}
	}
}

// countOverlaps counts the ranges on the source that share a number with key.
func (s *sourceStats) countOverlaps(key lookup.Key) int32 {
	if key.Form != lookup.Range {
		return 0
	}
	startedCount := sort.Search(len(s.lows), func(i int) bool { return s.lows[i] > key.High })
	endedCount, _ := slices.BinarySearch(s.highs, key.Low)
	return int32(startedCount - endedCount)
}

// addNodes indexes entries, which are in rule order, and appends their node IDs.
func (b *builder) addNodes(nodeIDs []int32, entries []entry) []int32 {
	if len(entries) > maxScannedRules {
		return append(nodeIDs, b.ruleCount+b.addBucket(entries))
	}
	for _, e := range entries {
		nodeIDs = append(nodeIDs, e.rule)
	}
	return nodeIDs
}

func (b *builder) addBucket(entries []entry) int32 {
	id := int32(len(b.buckets))
	b.buckets = append(b.buckets, bucket{})
	var rules []int32
	constrained := entries[:0]
	for _, e := range entries {
		if len(e.constraints) == 0 || len(entries) <= maxScannedRules {
			rules = append(rules, e.rule)
		} else {
			constrained = append(constrained, e)
		}
	}
	probes := b.split(constrained)
	b.buckets[id] = bucket{rules, probes}
	return id
}

// split groups entries by their first constraint, indexes each group, and returns the probes
// that select the groups.
func (b *builder) split(entries []entry) *probeSet {
	if len(entries) == 0 {
		return nil
	}
	slices.SortFunc(entries, func(x, y entry) int { return int(cmp.Or(x.constraints[0]-y.constraints[0], x.rule-y.rule)) })
	var list []*probe
	var nodeIDs []int32
	bySource := map[int32]*probe{}
	for len(entries) > 0 {
		constraintID, count := entries[0].constraints[0], 0
		for ; count < len(entries) && entries[count].constraints[0] == constraintID; count++ {
			entries[count].constraints = entries[count].constraints[1:]
		}
		nodeIDs = b.addNodes(nodeIDs[:0], entries[:count])
		entries = entries[count:]
		for _, id := range b.constraints[constraintID].checks {
			c := &b.checks[id]
			if bySource[c.source] == nil {
				bySource[c.source] = &probe{source: b.sources[c.source].source}
				list = append(list, bySource[c.source])
			}
			if c.key.Form == lookup.Member {
				bySource[c.source].listItems = b.listItems
			}
			for _, nodeID := range nodeIDs {
				bySource[c.source].table.Add(c.key, nodeID)
			}
		}
	}
	return b.groupProbes(list)
}

func (b *builder) groupProbes(list []*probe) *probeSet {
	result := new(probeSet)
	for _, p := range list {
		if b.isSkipping {
			p.table.BuildRuns(b.ruleCount)
		}
		p.table.Seal()
		switch base := p.base.(type) {
		case *eval.Attribute:
			if result.attributes = append(result.attributes, p); eval.IsContextKey(base.Key) {
				result.eventContext = append(result.eventContext, p)
			}
		case *eval.Path:
			result.paths = append(result.paths, p)
		default:
			result.system = append(result.system, p)
		}
	}
	result.byAttribute = groupByKey(result.attributes, func(p *probe) string { return casefold.Fold(p.base.(*eval.Attribute).Key) })
	result.bySlot = groupByKey(result.paths, func(p *probe) int { return b.paths.Add(p.base.(*eval.Path).Steps) })
	return result
}

// groupByKey returns the probes by key, or nil if they are few.
func groupByKey[K comparable](list []*probe, keyOf func(*probe) K) map[K][]*probe {
	if len(list) <= maxScannedProbes {
		return nil
	}
	byKey := make(map[K][]*probe, len(list))
	for _, p := range list {
		key := keyOf(p)
		byKey[key] = append(byKey[key], p)
	}
	return byKey
}
