// Package docker finds, clones and stops containers, and pulls images, through the Engine API.
package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/cli/cli/connhelper"
	"github.com/docker/docker/client"

	"sluice/internal/config"
)

// Engine is one Docker host.
type Engine struct {
	Name string
	Host config.DockerHost

	api *client.Client
	// identities speaks the newer API in which the engine says where an image came from.
	identities        *client.Client
	address           atomic.Pointer[config.Address]
	ties              atomic.Pointer[map[string]ties]
	changes, launches queue
	inspections       inspections
	// masks holds the mask of each container whose log was read lately, by ID.
	masks sync.Map
}

// Connect makes a client for a host. It does not call it.
func Connect(name string, host config.DockerHost) (*Engine, error) {
	options, err := clientOptions(host)
	if err != nil {
		return nil, fmt.Errorf("docker host %s: %w", name, err)
	}
	api, err := client.NewClientWithOpts(append(options, client.WithAPIVersionNegotiation())...)
	if err != nil {
		return nil, fmt.Errorf("docker host %s: %w", name, err)
	}
	e := &Engine{Name: name, Host: host, api: api, changes: make(queue, changesAtOnce), launches: make(queue, launchesAtOnce)}
	options, _ = clientOptions(host) // clients cannot share a transport, and this has just succeeded
	e.identities, err = client.NewClientWithOpts(append(options, client.WithVersion(identityAPI))...)
	return e, err
}

func clientOptions(host config.DockerHost) ([]client.Opt, error) {
	url := cmp.Or(host.URL, os.Getenv(client.EnvOverrideHost), contextHost(), client.DefaultDockerHost)
	helper, err := connhelper.GetConnectionHelper(url)
	switch {
	case err != nil:
		return nil, err
	case helper != nil:
		return []client.Opt{client.WithHost(helper.Host), client.WithDialContext(helper.Dialer)}, nil
	case host.TLS != config.ClientTLS{}:
		tlsConfig, err := host.TLS.Config()
		return []client.Opt{client.WithHTTPClient(&http.Client{Transport: &http.Transport{TLSClientConfig: tlsConfig}}), client.WithHost(url)}, err
	case host.URL == "":
		return []client.Opt{client.WithTLSClientConfigFromEnv(), client.WithHost(url), client.WithVersionFromEnv()}, nil
	}
	return []client.Opt{client.WithHost(url)}, nil
}

// negotiate settles the API's version, once. The client does that by itself for most calls, but its listings and
// events read the version first, while another goroutine may be setting it.
func (e *Engine) negotiate(ctx context.Context) error {
	return e.explain("asking for the API's version", e.api.NewVersionError(ctx, "1.0", "Sluice"))
}

// Close drops idle connections.
func (e *Engine) Close() error { return errors.Join(e.api.Close(), e.identities.Close()) }

// Ping checks that the engine answers.
func (e *Engine) Ping(ctx context.Context) error {
	_, err := e.api.Ping(ctx)
	return e.explain("ping", err)
}

// Local reports whether the engine shares this machine's files.
func (e *Engine) Local() bool {
	return !strings.HasPrefix(e.Host.URL, "ssh://") && e.Host.PublishIP == ""
}

// Variables point the docker and Compose commands at the engine, if this process's own do not.
func (e *Engine) Variables() []string {
	if e.Host.URL == "" {
		return nil
	}
	return []string{client.EnvOverrideHost + "=" + e.Host.URL}
}

// explain names the action and the host, and the way out if the engine cannot be reached.
func (e *Engine) explain(action string, err error) error {
	switch {
	case err == nil:
		return nil
	case client.IsErrConnectionFailed(err):
		return fmt.Errorf("cannot reach Docker at %s. Start it, let this user use its socket, or correct DOCKER_HOST or docker_hosts: %w",
			cmp.Or(e.Host.URL, e.api.DaemonHost()), err)
	case e.Name != config.LocalHost:
		return fmt.Errorf("%s on host %s: %w", action, e.Name, err)
	}
	return fmt.Errorf("%s: %w", action, err)
}

// IsRefusal reports whether the engine answered that it will not, so that a retry is no use.
func IsRefusal(err error) bool {
	return cerrdefs.IsInvalidArgument(err) || cerrdefs.IsNotFound(err) || cerrdefs.IsPermissionDenied(err) || cerrdefs.IsUnauthorized(err)
}

// IsMissing reports whether the engine has no such container, image or network.
func IsMissing(err error) bool { return cerrdefs.IsNotFound(err) }

// IsUnreachable reports whether the engine did not answer at all.
func IsUnreachable(err error) bool { return client.IsErrConnectionFailed(err) }

func ignoreMissing(err error) error {
	if cerrdefs.IsNotFound(err) {
		return nil
	}
	return err
}
