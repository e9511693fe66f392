// Command field releases lifelike versions of a web shop through the real programs, all at once, and prints
// Markdown that sets each one's ending and harm beside what is right. It fails if any is wrong.
package main

import (
	"flag"
	"fmt"
	"strings"
	"time"

	"sluice/internal/release"
	"sluice/test/field"
	"sluice/test/harness"
)

func main() {
	usual := release.BuiltinPlans()[release.DefaultPlan]
	names := flag.String("stories", "", "the `names` of the stories to tell, with commas between them (default all)")
	repeat := flag.Int("repeat", 1, "how often to tell each")
	bake := flag.Duration("bake", usual.BakeTime(), "the bake, to shorten the default plan")
	hold := flag.Duration("hold", usual.HoldTime(), "the time at 100%, likewise")
	flag.Parse()
	harness.Main(func(t harness.T) {
		stories, err := field.Choose(strings.Fields(strings.ReplaceAll(*names, ",", " "))...)
		harness.Must(t, err)
		options := field.Options{Repeat: *repeat, Ended: func(r field.Result) {
			t.Logf("%s: %s, harm %d of %d. %s", r.Service, r.Ending, r.Harm, r.Uses, r.Explanation)
		}}
		if *bake != usual.BakeTime() || *hold != usual.HoldTime() {
			options.Plan = fmt.Sprintf("{steps: [{percent: %g, bake: %s}], hold: %s}", usual.Steps[0].Percent, *bake, *hold)
		}
		wrong := report(field.Run(t, stories, options))
		harness.Must(t, harness.Unless(wrong == 0, "%d came out wrong", wrong))
	})
}

func report(results []field.Result) (wrong int) {
	fmt.Print("\n| Run | Story | Ending | After | Harm | Right | Verdict |\n|---|---|---|---:|---|---|---|\n")
	for _, r := range results {
		harm := fmt.Sprintf("%d of %d", r.Harm, r.Uses)
		if r.Harm > 0 {
			harm += fmt.Sprintf(", in %d s", r.HarmSeconds)
		}
		if r.SignOuts > 0 {
			harm += fmt.Sprintf("; %d sign-outs, at most %d each", r.SignOuts, r.MostSignOuts)
		}
		verdict := "right"
		if faults := r.Wrong(); len(faults) > 0 {
			verdict = "WRONG: " + strings.Join(faults, "; ")
			wrong++
		}
		fmt.Printf("| %s | %s | %s | %s | %s | %s | %s |\n",
			r.Service, r.Story.Summary, r.Ending, r.Took.Round(time.Second), harm, r.Story.Right(), verdict)
	}
	return wrong
}
