package harness

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	gatewayapi "sluice/internal/gateway/api"
	"sluice/internal/secret"
	"sluice/internal/server/api"
)

// Service is the name of the stack's service.
const Service = "app"

// Plans that tests share.
const (
	// QuickPlan is the default: one short step, at a share that brings evidence soon.
	QuickPlan = "{steps: [{percent: 25, bake: 1s}], min_requests: 20, hold: 500ms}"
	// LongPlan stays at 10% until something ends it.
	LongPlan = "{steps: [{percent: 10, bake: 1h}], hold: 500ms}"
)

// Options adjusts a stack. The zero value is one replica of v1 under QuickPlan.
type Options struct {
	Replicas int
	// Run holds more flags for the baseline's docker run.
	Run []string
	// Plan and Gates are YAML values. By default the latency gates have no warm-up.
	Plan, Gates string
	// Service and Top are more lines of YAML, unindented, for the service and for the top level.
	Service, Top string
	// Baseline, if set, is the YAML that names containers which the test starts itself.
	Baseline string
}

// Stack is a gateway and a sluiced in front of a sandbox.
type Stack struct {
	*Sandbox
	Options Options
	// Dir holds the configuration file and the data directory.
	Dir, ConfigFile, DataDir string
	// The addresses of the gateway's two listeners, sluiced's API and the embedded Temporal frontend.
	URL, AdminURL, APIURL, TemporalAddress string
	Gateway, Sluiced                       *Process
	// Baseline holds the names of the service's own containers, and Workers those of its workers.
	Baseline, Workers []string
	// Upgraded is when the programs were replaced, if they were. Earlier workflow runs do not replay.
	Upgraded time.Time

	t T
}

// New starts a stack, and waits until the service answers through the gateway.
func New(t T, options Options) *Stack {
	t.Helper()
	s := Prepare(t, options)
	s.Up()
	return s
}

// Prepare starts the baseline and chooses the addresses. The test may then change Options, or the
// daemons' Env, before it calls Up.
func Prepare(t T, options Options) *Stack {
	t.Helper()
	s := &Stack{Sandbox: NewSandbox(t), Options: options, Dir: TempDir(t), t: t, TemporalAddress: FreeAddress(t)}
	s.ConfigFile, s.DataDir = filepath.Join(s.Dir, "sluice.yaml"), filepath.Join(s.Dir, "data")
	s.URL, s.AdminURL, s.APIURL = "http://"+FreeAddress(t), "http://"+FreeAddress(t), "http://"+FreeAddress(t)
	s.Gateway = NewProcess(t, s.AdminURL+"/healthz", Binary(t, "sluice-gateway"), "--config", s.ConfigFile)
	s.Sluiced = NewProcess(t, s.APIURL+"/healthz", Binary(t, "sluiced"), "--config", s.ConfigFile)
	t.Cleanup(s.explainFailure)
	if options.Baseline == "" {
		v1 := s.Image("v1")
		for i := range max(options.Replicas, 1) {
			s.Baseline = append(s.Baseline, s.Run(strconv.Itoa(i+1), v1, options.Run...))
		}
	}
	return s
}

// WriteConfig writes sluice.yaml from Options.
func (s *Stack) WriteConfig() {
	s.t.Helper()
	o, bare := s.Options, func(url string) string { return strings.TrimPrefix(url, "http://") }
	baseline := cmp.Or(o.Baseline, "container: ["+strings.Join(s.Baseline, ", ")+"]")
	Must(s.t, os.WriteFile(s.ConfigFile, fmt.Appendf(nil, `data_dir: data
api: {listen: %q}
gateway: {listen: %q, admin_listen: %q}
temporal: {listen: %q}
plans:
  test: %s
services:
  %s:
    hosts: ["*"]
    port: 8080
    health_path: /healthz
    plan: test
    gates: %s
    %s
%s
`, bare(s.APIURL), bare(s.URL), bare(s.AdminURL), s.TemporalAddress, cmp.Or(o.Plan, QuickPlan), Service, cmp.Or(o.Gates, "{warmup: 0s}"),
		strings.ReplaceAll(baseline+"\n"+o.Service, "\n", "\n    "), o.Top), 0o600))
}

// Up writes the configuration, starts both daemons, and waits until every replica is in service.
func (s *Stack) Up() {
	s.t.Helper()
	s.WriteConfig()
	s.Gateway.Start()
	s.Sluiced.Start()
	s.AwaitInstances(max(len(s.Baseline), 1))
	if dir := os.Getenv("SLUICE_TEST_HISTORIES"); dir != "" {
		s.t.Cleanup(func() { s.t.Logf("saving histories: %v", s.saveHistories(dir)) })
	}
}

// AwaitInstances waits until the gateway has at least n instances of the service, all healthy.
func (s *Stack) AwaitInstances(n int) {
	s.t.Helper()
	Eventually(s.t, func() error {
		status, err := s.Admin().Service(s.t.Context(), Service)
		for _, in := range status.Instances {
			err = cmp.Or(err, Unless(in.Health == gatewayapi.Healthy, "%s is %s: %s", in.ID, in.Health, in.Detail))
		}
		return cmp.Or(err, Unless(len(status.Instances) >= n, "%d instances are registered", len(status.Instances)))
	})
}

// Token is sluiced's token with every scope.
func (s *Stack) Token() string {
	s.t.Helper()
	token, err := secret.Ref{File: filepath.Join(s.DataDir, "sluiced.token")}.Read()
	Must(s.t, err)
	return token
}

// API is a client of sluiced.
func (s *Stack) API() *api.Client { return &api.Client{URL: s.APIURL, Token: s.Token()} }

// Admin is a client of the gateway.
func (s *Stack) Admin() *gatewayapi.Client {
	return &gatewayapi.Client{URL: s.AdminURL, Token: secret.Ref{File: filepath.Join(s.DataDir, "gateway.token")}.Read, HTTP: client}
}

// Get makes one request through the gateway.
func (s *Stack) Get(path string, headers ...string) Reply {
	return Fetch(s.t.Context(), http.MethodGet, s.URL+path, "", headers...)
}

// Load starts steady traffic through the gateway.
func (s *Stack) Load(perSecond int) *Load { return StartLoad(s.t, s.URL, perSecond) }

// Control changes how a running demo app behaves, with a form such as "ERROR_RATE=1".
func (s *Stack) Control(container, form string) {
	s.t.Helper()
	reply := Fetch(s.t.Context(), http.MethodPost, s.Sandbox.URL(container)+"/control", form, "Content-Type", "application/x-www-form-urlencoded")
	Must(s.t, Unless(reply.Status/100 == 2, "controlling %s: %v", container, reply))
}

// Serves checks that exactly the service's own containers are left, and that only one version answers.
func (s *Stack) Serves(version string) {
	s.t.Helper()
	left := s.Containers()
	Must(s.t, Unless(slices.Equal(left, slices.Sorted(slices.Values(slices.Concat(s.Baseline, s.Workers)))), "the containers are %q, not %q", left, s.Baseline))
	for range 20 {
		reply := s.Get("/")
		Must(s.t, Unless(reply.Header.Get("X-App-Version") == version, "expected %s, but got %v", version, reply))
	}
}

// AwaitGuard waits for the state of the gateway's guard.
func (s *Stack) AwaitGuard(state gatewayapi.GuardState) {
	s.t.Helper()
	Eventually(s.t, func() error {
		guard, err := s.Admin().Guard(s.t.Context(), Service, 0, 0)
		return Unless(guard.State == state, "the guard is %q: %v", guard.State, err)
	})
}
