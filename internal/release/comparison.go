package release

import "time"

// LargestSplit is the most that a step gives the canary while the baseline serves too. It is 0 if no step does.
func (p Plan) LargestSplit() (percent float64) {
	for _, step := range p.Steps {
		if step.Percent < 100 {
			percent = max(percent, step.Percent)
		}
	}
	return percent
}

// ComparedBefore is how long the plan bakes with both arms serving before a step, counted from 1.
func (p Plan) ComparedBefore(step int) time.Duration {
	p.Steps = p.Steps[:min(max(step-1, 0), len(p.Steps))]
	return p.comparedTime()
}
