package ledger

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"
)

// Filter narrows a listing that runs from newest to oldest.
type Filter struct {
	// Services, if any, are the only ones listed.
	Services []string
	// Before, if set, continues a listing from the time of its last entry.
	Before time.Time
	Limit  int
}

// newestBy returns the clauses that follow FROM, and their arguments.
func (f Filter) newestBy(timeField string) (clauses string, args []any) {
	args = []any{int64(math.MaxInt64), cmp.Or(f.Limit, math.MaxInt32)}
	if !f.Before.IsZero() {
		args[0] = f.Before.UnixMicro()
	}
	clauses = `WHERE ` + timeField + ` < $1`
	if len(f.Services) > 0 {
		marks := make([]string, len(f.Services))
		for i, service := range f.Services {
			args = append(args, text(service))
			marks[i] = fmt.Sprintf("$%d", len(args))
		}
		clauses += ` AND service IN (` + strings.Join(marks, ", ") + `)`
	}
	return clauses + ` ORDER BY ` + timeField + ` DESC LIMIT $2`, args
}
