package heap

import (
	"runtime/debug"
	"testing"
)

func TestServerGCPercentAppliesUnlessTheOperatorConfiguresTheCollector(t *testing.T) {
	const initialPercent = 50
	defer debug.SetGCPercent(debug.SetGCPercent(initialPercent))
	for _, test := range []struct {
		gogc, memoryLimit string
		expected          int
	}{{"", "", ServerGCPercent}, {"50", "", initialPercent}, {"", "1GiB", initialPercent}} {
		t.Setenv("GOGC", test.gogc)
		t.Setenv("GOMEMLIMIT", test.memoryLimit)
		SetServerGCPercent()
		if actual := debug.SetGCPercent(initialPercent); actual != test.expected {
			t.Errorf("with GOGC=%q and GOMEMLIMIT=%q the GC percentage is %d, expected %d", test.gogc, test.memoryLimit, actual, test.expected)
		}
	}
}
