package pages

import (
	"fmt"
	"net/url"
	"slices"

	"sluice/internal/release"
	"sluice/internal/server/api"
)

// The pages that are not about a release.
const (
	LoginPath  = api.PagesPath + "login"
	LogoutPath = api.PagesPath + "logout"
)

// ServicePath is the path of a service's page.
func ServicePath(service string) string { return api.PagesPath + "services/" + service }

// Choice is a link to the confirmation of an action.
type Choice struct {
	Label, Path string
	// Command does the same in a terminal.
	Command string
	// Tone is Bad for what takes a version out of service.
	Tone release.Tone
}

// Confirmation asks whether to carry a choice out.
type Confirmation struct {
	Choice
	Question string
	// Effects say what will happen, and Context why it is being asked.
	Effects, Context []string
	// Option labels the form's checkbox, if it has one.
	Option string
	// Back is the page to return to.
	Back string
	// Seen stands for the facts that were shown. An answer counts only while they still hold.
	Seen string

	// Answer and Problem are set when an answer was refused.
	Answer  Answer
	Problem string
}

// Answer is what the operator filled in.
type Answer struct {
	Reason string
	Option bool
}

// Confirm shows a confirmation. It does not refresh, so that nothing changes under the operator's hands.
func Confirm(frame Frame, c Confirmation) (HTML, error) {
	return render("confirm.html", page[Confirmation]{frame, c.Question, false, c})
}

const stoppedAndBlocked = " is stopped, and blocked from being released again."

// offered lists the signals that the pages send, in the order of their buttons.
var offered = []release.Signal{release.SignalAbort, release.SignalApprove, release.SignalResume, release.SignalPause, release.SignalPromote}

// Offers reports whether the pages send a signal.
func Offers(signal release.Signal) bool { return slices.Contains(offered, signal) }

func signalChoice(r release.Release, signal release.Signal) Choice {
	c := Choice{Label: sentence(string(signal)), Path: api.ReleasePage(r.ID) + "/" + string(signal), Tone: release.Busy}
	c.Command = fmt.Sprintf("sluice %s %s", signal, r.Service)
	if signal == release.SignalAbort {
		c.Tone = release.Bad
	}
	return c
}

// Choices lists what an operator can do about the release now.
func (d ReleaseData) Choices() (choices []Choice) {
	for _, signal := range offered {
		if d.Phase != release.Aborting && d.Accepts(signal) == nil {
			choices = append(choices, signalChoice(d.Release, signal))
		}
	}
	if d.IsLive() && d.Standing.Previous.Name != "" {
		choices = append(choices, d.Standing.Rollback())
	}
	if block := d.Standing.BlockOf(d.Canary.Name); block != nil && d.Phase == release.Ended {
		choices = append(choices, unblockChoice(*block))
	}
	return choices
}

// AskSignal confirms one of the signals that the pages offer.
func (d ReleaseData) AskSignal(signal release.Signal) Confirmation {
	c := Confirmation{Choice: signalChoice(d.Release, signal), Back: api.ReleasePage(d.ID), Context: []string{d.Headline()}}
	c.Question = fmt.Sprintf("%s %s?", c.Label, d.Title())
	if why := d.Why(); why != "" {
		c.Context = append(c.Context, why)
	}
	canary, baseline := d.Label(), d.baselineName()
	switch signal {
	case release.SignalAbort:
		c.Effects = []string{"All traffic goes to " + baseline + " at once.", canary + stoppedAndBlocked}
		c.Option = "Do not block " + canary
		c.Seen = d.ID // stopping is right whatever has happened since
	case release.SignalPause:
		c.Effects = []string{
			canary + " keeps its share of the traffic until someone resumes or aborts.", "The gates can still roll it back.",
		}
		c.Seen = d.ID
	case release.SignalResume:
		c.Effects = []string{"The plan goes on. A gate that paused the release is accepted for this step."}
	case release.SignalApprove:
		c.Effects = []string{fmt.Sprintf("The plan goes on, and %s replaces %s if the rest of it passes.", canary, baseline)}
	default:
		c.Effects = []string{
			"The remaining steps are skipped.", canary + " replaces " + baseline + " without the evidence that they would bring.",
		}
	}
	if c.Seen == "" {
		c.Seen = fmt.Sprint(d.ID, "/", d.lastEvent(release.EventPaused, release.EventApproval, release.EventGate).Seq)
	}
	return c
}

// Standing is what a service runs, and what an operator could go back to.
type Standing struct {
	Service string
	// Previous is what a rollback would bring back. It has no name if there is none.
	Live, Previous release.Version
	Blocked        []release.Block
	// Running is the ID of the release that holds the service, if one does.
	Running string
}

// BlockOf returns the block on a version, or nil.
func (s Standing) BlockOf(version string) *release.Block {
	if i := slices.IndexFunc(s.Blocked, func(b release.Block) bool { return b.Version.Name == version }); i >= 0 {
		return &s.Blocked[i]
	}
	return nil
}

// Rollback is the choice of going back to the previous version.
func (s Standing) Rollback() Choice {
	return Choice{"Roll back to " + s.Previous.Name, ServicePath(s.Service) + "/rollback", "sluice rollback " + s.Service, release.Bad}
}

// AskRollback confirms a rollback. A second answer to the same form is refused, since it would go back one version more.
func (s Standing) AskRollback() Confirmation {
	c := Confirmation{
		Choice: s.Rollback(), Back: ServicePath(s.Service), Seen: s.Live.Name + "/" + s.Previous.Name,
		Question: fmt.Sprintf("Roll %s back from %s to %s?", s.Service, s.Live.Name, s.Previous.Name),
		Option:   "Do not block " + s.Live.Name,
		Effects: []string{
			s.Previous.Name + " gets all traffic as soon as it is ready.",
			s.Live.Name + stoppedAndBlocked,
			"No migration is reversed.",
		},
	}
	if s.Running != "" {
		c.Effects = append(c.Effects, "The release that is running now is stopped too. To stop only that one, abort it instead.")
	}
	return c
}

func unblockChoice(b release.Block) Choice {
	path := ServicePath(b.Service) + "/unblock/" + url.PathEscape(b.Version.Name)
	return Choice{"Unblock " + b.Version.Name, path, "sluice unblock " + b.Service + " " + b.Version.Name, release.Busy}
}

// AskUnblock confirms the lifting of a block.
func AskUnblock(b release.Block) Confirmation {
	return Confirmation{
		Choice: unblockChoice(b), Back: ServicePath(b.Service), Seen: fmt.Sprint(b.At.UnixMicro()),
		Question: fmt.Sprintf("Unblock %s %s?", b.Service, b.Version.Name),
		Context:  []string{"Blocked because: " + b.Reason},
		Effects:  []string{b.Version.Name + " may be released again. This does not start a release."},
		Option:   "It was a false alarm",
	}
}
