package githubstub

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Deployment is one deployment, with its statuses oldest first.
type Deployment struct {
	ID          int64           `json:"id"`
	Ref         string          `json:"ref"`
	Task        string          `json:"task"`
	Environment string          `json:"environment"`
	Payload     json.RawMessage `json:"payload,omitempty"`
	CreatedAt   time.Time       `json:"created_at"`
	Statuses    []Status        `json:"-"`
}

// Status is one deployment status.
type Status struct {
	ID             int64  `json:"id"`
	State          string `json:"state"`
	Description    string `json:"description"`
	LogURL         string `json:"log_url"`
	EnvironmentURL string `json:"environment_url"`
}

// States lists the statuses' states.
func (d Deployment) States() (states []string) {
	for _, status := range d.Statuses {
		states = append(states, status.State)
	}
	return states
}

// Add creates a deployment as a pipeline would, and returns its ID.
func (s *Server) Add(d Deployment) (id int64) {
	s.locked(func() { id = s.add(d).ID })
	return id
}

func (s *Server) add(d Deployment) *Deployment {
	s.lastID++
	d.ID, d.CreatedAt = s.lastID, cmp.Or(d.CreatedAt, time.Now())
	d.Task, d.Environment = cmp.Or(d.Task, "deploy"), cmp.Or(d.Environment, "production")
	s.deployments = append(s.deployments, &d)
	return &d
}

func (s *Server) createDeployment(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Deployment
		AutoMerge        *bool     `json:"auto_merge"`
		RequiredContexts *[]string `json:"required_contexts"`
	}
	// The stand-in's refs are always behind the default branch, with a check still running.
	switch err := json.NewDecoder(r.Body).Decode(&request); {
	case err != nil:
		refuse(w, http.StatusBadRequest, "Problems parsing JSON")
	case request.Ref == "" || request.Ref == UnknownRef:
		refuse(w, http.StatusUnprocessableEntity, "No ref found for: "+request.Ref)
	case request.AutoMerge == nil || *request.AutoMerge:
		refuse(w, http.StatusAccepted, "Auto-merged main into "+request.Ref+" on deployment.")
	case request.RequiredContexts == nil || len(*request.RequiredContexts) > 0:
		refuse(w, http.StatusConflict, "Conflict: Commit status checks failed for "+request.Ref)
	default:
		reply(w, http.StatusCreated, s.add(request.Deployment))
	}
}

func (s *Server) listDeployments(w http.ResponseWriter, r *http.Request) {
	matches := func(filter, value string) bool { return cmp.Or(r.FormValue(filter), value) == value }
	listNewestFirst(w, r, slices.DeleteFunc(slices.Clone(s.deployments), func(d *Deployment) bool {
		return !matches("ref", d.Ref) || !matches("sha", d.Ref) || !matches("task", d.Task) || !matches("environment", d.Environment)
	}))
}

func (s *Server) deployment(w http.ResponseWriter, r *http.Request) *Deployment {
	for _, d := range s.deployments {
		if fmt.Sprint(d.ID) == r.PathValue("id") {
			return d
		}
	}
	refuse(w, http.StatusNotFound, "Not Found")
	return nil
}

func (s *Server) createStatus(w http.ResponseWriter, r *http.Request) {
	d := s.deployment(w, r)
	if d == nil {
		return
	}
	var request struct {
		Status
		AutoInactive *bool `json:"auto_inactive"`
	}
	switch err := json.NewDecoder(r.Body).Decode(&request); {
	case err != nil:
		refuse(w, http.StatusBadRequest, "Problems parsing JSON")
	case !slices.Contains([]string{"error", "failure", "inactive", "in_progress", "queued", "pending", "success"}, request.State):
		refuse(w, http.StatusUnprocessableEntity, "state is not included in the list")
	case utf8.RuneCountInString(request.Description) > 140:
		refuse(w, http.StatusUnprocessableEntity, "description is too long (maximum is 140 characters)")
	case strings.ContainsFunc(request.Description, func(r rune) bool { return r > 0xffff }):
		refuse(w, http.StatusUnprocessableEntity, "description doesn't accept 4-byte Unicode")
	default:
		if request.State == "success" && (request.AutoInactive == nil || *request.AutoInactive) {
			s.deactivateBefore(d)
		}
		reply(w, http.StatusCreated, s.addStatus(d, request.Status))
	}
}

func (s *Server) addStatus(d *Deployment, status Status) Status {
	s.lastID++
	status.ID = s.lastID
	d.Statuses = append(d.Statuses, status)
	return status
}

// deactivateBefore is auto_inactive: it spares production, and does not tell services apart.
func (s *Server) deactivateBefore(winner *Deployment) {
	for _, d := range s.deployments {
		if n := len(d.Statuses); d.ID < winner.ID && d.Environment == winner.Environment && d.Environment != "production" && n > 0 && d.Statuses[n-1].State == "success" {
			s.addStatus(d, Status{State: "inactive"})
		}
	}
}

func (s *Server) listStatuses(w http.ResponseWriter, r *http.Request) {
	if d := s.deployment(w, r); d != nil {
		listNewestFirst(w, r, slices.Clone(d.Statuses))
	}
}

func listNewestFirst[Item any](w http.ResponseWriter, r *http.Request, items []Item) {
	slices.Reverse(items)
	size, _ := strconv.Atoi(r.FormValue("per_page"))
	page, _ := strconv.Atoi(r.FormValue("page"))
	size, page = min(cmp.Or(size, 30), 100), max(page, 1)
	if page*size < len(items) {
		w.Header().Set("Link", fmt.Sprintf(`<%s?page=%d>; rel="next"`, r.URL.Path, page+1))
	}
	reply(w, http.StatusOK, append([]Item{}, items[min((page-1)*size, len(items)):min(page*size, len(items))]...))
}
