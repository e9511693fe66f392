package config

import (
	"errors"

	"sluice/internal/release"
	"sluice/internal/secret"
)

// Reporting holds the top-level keys for GitHub and the notifiers.
type Reporting struct {
	GitHub    GitHub              `koanf:"github"`
	Notifiers map[string]Notifier `koanf:"notify"`
}

func (c *Config) checkReporting() error {
	return errors.Join(under("github", c.Reporting.GitHub.validate()), checkEach("notify", c.Reporting.Notifiers, c.checkNotifier))
}

// GitHub is how sluiced signs in to report deployments: with a token, or as an App.
type GitHub struct {
	// URL is an Enterprise server's. Empty means github.com.
	URL   string     `koanf:"url"`
	TLS   ClientTLS  `koanf:"tls"`
	Token secret.Ref `koanf:"token"`
	App   GitHubApp  `koanf:"app"`
}

// GitHubApp is one installation of an App.
type GitHubApp struct {
	ID             int64      `koanf:"id"`
	InstallationID int64      `koanf:"installation_id"`
	PrivateKey     secret.Ref `koanf:"private_key"`
}

// Enabled reports whether there are credentials.
func (g GitHub) Enabled() bool { return !g.Token.IsZero() || g.App != GitHubApp{} }

func (g GitHub) validate() error {
	switch app := g.App; {
	case app != GitHubApp{} && !g.Token.IsZero():
		return errors.New("set either token or app")
	case app != GitHubApp{} && (app.ID <= 0 || app.InstallationID <= 0 || app.PrivateKey.IsZero()):
		return errors.New("app needs id, installation_id and private_key")
	case g.URL != "" && !g.Enabled():
		return errors.New("set a token or an app")
	}
	return Endpoint{URL: g.URL, TLS: g.TLS}.Validate()
}

// Notifier is a Slack channel or a signed webhook.
type Notifier struct {
	// Slack holds an incoming webhook's URL, which is a secret.
	Slack  secret.Ref `koanf:"slack"`
	URL    string     `koanf:"url"`
	Secret secret.Ref `koanf:"secret"`
	TLS    ClientTLS  `koanf:"tls"`
	// Services, if any, are the only ones that it hears about.
	Services []string `koanf:"services"`
}

func (c *Config) checkNotifier(n Notifier) error {
	for _, service := range n.Services {
		if _, err := c.Service(service); err != nil { // a misspelt name would silence it
			return err
		}
	}
	switch {
	case n.Slack.IsZero() == (n.URL == ""):
		return errors.New("set exactly one of slack and url")
	case n.Secret.IsZero() != (n.URL == ""):
		return errors.New("url and secret go together: the secret signs each message")
	}
	return Endpoint{URL: n.URL, TLS: n.TLS}.Validate()
}

// ServiceReporting holds the keys under a service for GitHub.
type ServiceReporting struct {
	GitHub Deployment `koanf:"github"`
}

// Deployment says where a service's releases show on GitHub.
type Deployment struct {
	// Repository is owner/name. If it is set, a caller cannot choose another.
	Repository     string `koanf:"repository"`
	Environment    string `koanf:"environment"`
	EnvironmentURL string `koanf:"environment_url"`
}

// Validate reports every setting that cannot work.
func (r ServiceReporting) Validate() error {
	g := r.GitHub
	return under("github", errors.Join(release.CheckRepository(g.Repository), under("environment_url", checkURL(g.EnvironmentURL))))
}
