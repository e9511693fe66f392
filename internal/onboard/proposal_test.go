package onboard

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/config"
)

// propose does what init does, and returns the file, the steps and the file as the daemons read it.
func propose(t *testing.T, p *Proposal, containers ...Facts) (file, steps string, cfg *config.Config) {
	t.Helper()
	p.Services, p.ConfigFile, p.DataDir, p.PipelineToken = Discover(containers), "/srv/my shop/sluice.yaml", "/data", "/data/pipeline.token"
	require.NoError(t, p.Place(p.InCompose))
	p.Assign(new(config.Default()), func(string) bool { return true })
	content, err := p.Config()
	require.NoError(t, err)
	return string(content), stepsOf(t, p), load(t, string(content))
}

func stepsOf(t *testing.T, p *Proposal) string {
	t.Helper()
	var steps strings.Builder
	require.NoError(t, p.WriteSteps(&steps))
	t.Log(steps.String())
	return steps.String()
}

func load(t *testing.T, content string) *config.Config {
	t.Helper()
	path := filepath.Join(t.TempDir(), "sluice.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	cfg, err := config.Load(path)
	require.NoError(t, err, content)
	return cfg
}

func TestOnTheHostEachServiceGetsTheClientsHostAndScheme(t *testing.T) {
	_, steps, cfg := propose(t, &Proposal{}, composed("admin", "admin", "", exposes(80)), composed("web", "shop", "", exposes(8000)))
	assert.Equal(t, []string{"127.0.0.1", "::1"}, cfg.Gateway.TrustedProxies)
	for _, s := range cfg.Services {
		assert.Equal(t, []string{"*"}, s.Routing.Hosts)
		address := cfg.Gateway.AllListeners()[s.Routing.Listeners[0]].Address
		assert.Contains(t, address, "127.0.0.1:", "an unpublished service stays private")
		assert.Contains(t, steps, "proxy_pass http://"+address+";\n     proxy_set_header Host $http_host;")
	}
	assert.NotEqual(t, cfg.Services["admin"].Routing.Listeners, cfg.Services["web"].Routing.Listeners)
	assert.Contains(t, steps, "X-Forwarded-Proto $scheme;")
	assert.Contains(t, steps, `sluiced --config '/srv/my shop/sluice.yaml' &`)
}

func TestAFrontProxyStaysInFront(t *testing.T) {
	proxy := composed("proxy", "nginx", "", publishes(443, "0.0.0.0:443"), configured("proxy_pass http://web:8000;"))
	_, steps, cfg := propose(t, &Proposal{}, proxy, composed("web", "shop", "", exposes(8000)))
	assert.True(t, cfg.Services["proxy"].Singleton)
	assert.Contains(t, cfg.Gateway.TrustedProxies, "172.16.0.0/12")
	assert.Contains(t, steps, "In /srv/shop/proxy.conf, change web:8000 to web.sluice:8080\n")
	assert.Contains(t, steps, "sluice release web IMAGE")
	assert.NotContains(t, steps, "443")
}

func TestAGatewayThatIsOpenToTheWorldTrustsNoRange(t *testing.T) {
	_, _, cfg := propose(t, &Proposal{InCompose: true}, composed("web", "shop", "", publishes(8000, "0.0.0.0:80")))
	assert.Empty(t, cfg.Gateway.TrustedProxies)
}

func TestAGatewayInComposeCanCallContainersByName(t *testing.T) {
	_, _, cfg := propose(t, &Proposal{InCompose: true, ByName: true}, composed("web", "shop", "", exposes(8000)))
	assert.Equal(t, config.ByName, cfg.Services["web"].Address)
}

func TestTheStepsEndWithTheLineThatSharesMounts(t *testing.T) {
	mounts := func(f *Facts) { f.Mounts = []string{"/uploads"} }
	file, steps, _ := propose(t, &Proposal{}, composed("api", "api", "", exposes(80), mounts),
		composed("web", "shop", "", exposes(80), mounts))
	assert.True(t, strings.HasSuffix(steps, "# share_mounts: true\n"))
	lines := strings.Split(file, "\n")
	for _, match := range regexp.MustCompile(`first # from line (\d+)`).FindAllStringSubmatch(steps, -1) {
		number, err := strconv.Atoi(match[1])
		require.NoError(t, err)
		lines[number-1] = strings.Replace(lines[number-1], "# ", "", 1)
	}
	cfg := load(t, strings.Join(lines, "\n"))
	assert.True(t, cfg.Services["api"].ShareMounts)
	assert.True(t, cfg.Services["web"].ShareMounts)
}

func TestTheServicesThatAFileLacksAreProposed(t *testing.T) {
	web := composed("web", "shop", "", exposes(8000))
	file, _, cfg := propose(t, &Proposal{}, web)
	other := composed("web", "blog", "", exposes(80), func(f *Facts) { f.Project, f.Name = "blog", "blog-web-1" })
	more := func(containers ...Facts) string {
		p := &Proposal{Services: Discover(containers), ConfigFile: "sluice.yaml"}
		p.AddTo(cfg)
		p.Assign(cfg, func(string) bool { return true })
		return stepsOf(t, p)
	}
	assert.Contains(t, more(web), "has every running service")

	added := regexp.MustCompile(`(?s)  listeners:(\n.*?)\nservices:(.*?)\n\n1\.`).FindStringSubmatch(more(web, other))
	require.NotNil(t, added)
	merged := load(t, strings.Replace(file, "\n  listeners:", "\n  listeners:"+added[1], 1)+added[2])
	assert.Len(t, merged.Services, 2)
	assert.Equal(t, "blog", merged.Services["blog-web"].Compose.Project)
	assert.Equal(t, "127.0.0.1:8082", merged.Gateway.Listeners["for-blog-web"].Address)
}
