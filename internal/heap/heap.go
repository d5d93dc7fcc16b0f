// Package heap configures Go's garbage collector and gRPC's buffers for a small container.
package heap

import (
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"
)

const (
	// MemoryLimitRatio bounds a burst at under 400 MiB resident, in a container of 512 MiB.
	MemoryLimitRatio = 0.72
	// ServerGCPercent is above Go's default of 100, at which marking the 2 MiB
	// of pointers that libraries keep live is a sixth of a small message's cost.
	ServerGCPercent = 300
)

// Tune sets Go's memory limit from the container's, unless GOMEMLIMIT is set. It must precede any use of gRPC.
func Tune() {
	_, _ = memlimit.Set(memlimit.WithRatio(MemoryLimitRatio)) // outside a container there is no limit
	// gRPC's default pool has no size between 32 KiB and 1 MiB, and clears a whole buffer for each batch of messages.
	pool, _ := mem.NewBinaryTieredBufferPool(8, 12, 13, 14, 15, 16, 17, 18, 19, 20) // the exponents are valid
	experimental.SetDefaultBufferPool(pool)
}

// SetServerGCPercent applies ServerGCPercent unless GOGC is set, or GOMEMLIMIT has replaced the limit that it relies on.
func SetServerGCPercent() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(ServerGCPercent)
	}
}
