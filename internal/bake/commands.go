package bake

import "sluice/internal/release"

// Command is something for the workflow to do.
type Command interface{ command() }

// Task is a command that the machine waits for. There is one at a time: a new task replaces the last.
type Task string

// The tasks.
const (
	Nothing    Task = ""
	Growing    Task = "grow"
	Shifting   Task = "shift"
	Watching   Task = "watch"
	Announcing Task = "announce"
	Committing Task = "commit"
)

// Grow starts enough canaries for a share of traffic. Done answers it.
type Grow struct{ Percent float64 }

// Shift gives the canary a share of traffic. Done answers it.
type Shift struct {
	Sequence int64
	Percent  float64
}

// Watch reads the gates for the current state. A Reading answers it.
type Watch struct {
	// Later asks for a short wait first, because a guard has just refused the commit.
	Later bool
}

// Announce waits until every Record so far is on the timeline. Done answers it.
type Announce struct{}

// Commit passes the point of no return. Done answers it, or Refused if a guard is not ready.
type Commit struct{}

// RunHook starts a hook, which runs beside the tasks. HookDone answers it.
type RunHook struct{ Hook }

// Record adds an event to the timeline, and says where the release stands after it.
type Record struct {
	Kind           release.EventKind
	Message, Actor string
	Phase          release.Phase
	Step           int
	Percent        float64
}

// End says that the state has its Ending or is Committed, so all tasks and hooks must stop. It comes once.
type End struct{}

// Overrule stops the canary's traffic for an operator, while an automatic stop waits for the baseline.
type Overrule struct{ Ending release.Ending }

func (Grow) command()     {}
func (Shift) command()    {}
func (Watch) command()    {}
func (Announce) command() {}
func (Commit) command()   {}
func (RunHook) command()  {}
func (Record) command()   {}
func (End) command()      {}
func (Overrule) command() {}
