package library_test

import (
	"testing"

	"github.com/pushsieve/pushsieve/bench/internal/library"
	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

// runCalls returns the first error of a call on each of the spec's messages.
func runCalls(prepare library.Prepare, spec workload.Spec) error {
	messages := spec.Messages()
	call, err := prepare(messages)
	for index := 0; err == nil && index < len(messages); index++ {
		err = call(index)
	}
	return err
}

func TestEveryCallPassesItsCheck(t *testing.T) {
	for _, c := range library.Calls {
		if err := runCalls(c.Prepare, workload.Spec{Size: workload.KB, Encoding: c.Encoding, Family: workload.Irregular}); err != nil {
			t.Errorf("%s: %v", c.Name, err)
		}
	}
}

func TestSetCallRejectsRulesThatSelectOtherMessages(t *testing.T) {
	for rule, isCorrect := range map[workload.Rule]bool{workload.PayloadRule: true, workload.NoMatchRule: false, workload.AllMatchRule: false} {
		err := runCalls(library.NewSetCall([]workload.Rule{rule}, false, ""), workload.Spec{Size: workload.KB})
		if (err == nil) != isCorrect {
			t.Errorf("%s%s gave error %v", rule.SQL, rule.Filter, err)
		}
	}
}
