package main

import (
	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm"

	"github.com/pushsieve/pushsieve/bench/internal/workload"
)

const threeClauseExpr = `Attributes.kind == "order.paid" && Attributes.channel startsWith "web-" && Attributes.tenant == "%s"`

type exprEnv struct{ Attributes map[string]string }

// exprOnAttributes compiles against a typed environment and reuses one VM.
func exprOnAttributes(tenants int, messages []workload.Message) (matcher, error) {
	programs, err := perTenant(tenants, threeClauseExpr, func(source string) (*vm.Program, error) {
		return expr.Compile(source, expr.Env(&exprEnv{}), expr.AsBool())
	})
	envs := mapMessages(messages, func(m workload.Message) exprEnv { return exprEnv{m.MapAttributes()} })
	var machine vm.VM
	return func(index int) (int, error) {
		found := none
		for i, program := range programs {
			switch result, err := machine.Run(program, &envs[index]); {
			case err != nil:
				return none, err
			case result == true && found != none:
				return several, nil
			case result == true:
				found = i
			}
		}
		return found, nil
	}, err
}
