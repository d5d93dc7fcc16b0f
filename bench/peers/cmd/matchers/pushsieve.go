package main

import (
	"github.com/pushsieve/pushsieve/bench/internal/workload"
	"github.com/pushsieve/pushsieve/filter"
	"github.com/pushsieve/pushsieve/message"
)

const (
	// The clause that decides comes last, so that all three are evaluated.
	threeClauseFilter = `attributes.kind = "order.paid" AND hasPrefix(attributes.channel, "web-") AND attributes.tenant = "%s"`
	firstSQL          = `data.tenant = '%s'`
	exactSQL          = `data.order.tenant = '%s'`
	prefixSQL         = exactSQL + ` AND data.order.channel LIKE 'web-%%'`
)

func filterOnAttributes(tenants int, messages []workload.Message) (matcher, error) {
	rules, err := perTenant(tenants, threeClauseFilter, filter.ParsePubSub)
	if err != nil {
		return nil, err
	}
	return setMatcher(rules, mapMessages(messages, func(m workload.Message) message.Message {
		return message.Message{Attributes: message.FromMap(m.MapAttributes())}
	})), nil
}

func filterOnJSON(sql string, event func(workload.Message) []byte) builder {
	return func(tenants int, messages []workload.Message) (matcher, error) {
		rules, err := perTenant(tenants, sql, func(source string) (*filter.Rule, error) { return filter.ParseSQL(source, filter.Options{}) })
		if err != nil {
			return nil, err
		}
		return setMatcher(rules, mapMessages(messages, func(m workload.Message) message.Message {
			return message.Message{Data: event(m)}
		})), nil
	}
}

// setMatcher uses a Set even for one rule, as the proxy does.
func setMatcher(rules []*filter.Rule, messages []message.Message) matcher {
	set := filter.NewSet(rules)
	var hits []filter.Hit
	return func(index int) (int, error) {
		switch hits = set.Match(&messages[index], hits[:0]); len(hits) {
		case 0:
			return none, nil
		case 1:
			return hits[0].Index, hits[0].Err
		}
		return several, nil
	}
}
