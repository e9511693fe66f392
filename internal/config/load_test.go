package config_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/config"
)

const clean = `data_dir: data
gateway:
  weight_overrides:
    checkout/1.10: 5
services:
  checkout:
    hosts: [shop.example.com]
    container: [shop-checkout-1]
    port: 8080
    default_version: "1.10"
    share_mounts: true
    canary_env: {spring.cron: "off", RETRIES: "010"}
    plan: careful
plans:
  careful:
    steps:
      - {percent: 5, bake: 10m}
      - {percent: 50, bake: 10m, approval: true}
`

func load(t *testing.T, dir, content string) (*config.Config, error) {
	t.Helper()
	path := filepath.Join(dir, "sluice.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return config.Load(path)
}

func TestAFileLoadsTheSameHoweverItWasSavedOrTyped(t *testing.T) {
	dir := t.TempDir()
	want, err := load(t, dir, clean)
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(dir, "data"), want.DataDir)
	assert.Equal(t, map[string]int{"checkout/1.10": 5}, want.Gateway.WeightOverrides)
	assert.Equal(t, map[string]string{"spring.cron": "off", "RETRIES": "010"}, want.Services["checkout"].CanaryEnv)
	assert.Equal(t, 10*time.Minute, want.Plans["careful"].Steps[1].Bake.Std())

	notepad, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+clean)))
	require.NoError(t, err)
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, content := range map[string]string{
		"CRLF with a byte order mark": "\ufeff" + with("\n", "\r\n"),
		"UTF-16":                      string(notepad),
		"document markers":            "---\n" + clean + "---\n",
		"quoted numbers":              with("8080", `"8080"`, "percent: 5,", `percent: "5",`, "1.10: 5", "1.10: '5'"),
		"unquoted text":               with(`"1.10"`, "1.10", `"off"`, "off", `"010"`, "010"),
		"a leading zero":              with("percent: 50", "percent: 050", "8080", "08080", "1.10: 5", "1.10: 05"),
		"percent signs":               with("percent: 5,", "percent: 5%,", "percent: 50", "percent: 50 %"),
		"yes":                         with("true", "yes"),
		"single values for lists":     with("[shop.example.com]", "shop.example.com", "[shop-checkout-1]", "shop-checkout-1"),
		"spaced durations":            with("10m", "10 m"),
		"anchors":                     "x-web: &web {port: 8080, share_mounts: true}\n" + with("    port: 8080\n", "    <<: *web\n", "    share_mounts: true\n", "", "5, bake: 10m", "5, bake: &bake 10m", "50, bake: 10m", "50, bake: *bake"),
		"empty sections":              clean + "api:\ntokens:\n",
	} {
		got, err := load(t, dir, content)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestAMistakeNamesItsKeyAndTheWayOut(t *testing.T) {
	with := func(old, replacement string) string { return strings.Replace(clean, old, replacement, 1) }
	for want, content := range map[string]string{
		`services.checkout.prot: unknown key; the nearest valid one is "port"`: with("port", "prot"),
		`plans.careful.steps\[1\].approve: unknown key.*"approval"`:            with("approval", "approve"),
		`bake.*"600" is not a duration`:                                        with("10m", "600"),
		`port.*eighty`:                                                         with("8080", "eighty"),
		`port must be`:                                                         with("8080", "0"),
		`no plan "cautious"`:                                                   with("plan: careful", "plan: cautious"),
		`no lower than the step before`:                                        with("percent: 50", "percent: 2"),
		`line \d+.*indent with spaces`:                                         with("    port", "\tport"),
		`line 1 is a Markdown code fence`:                                      "```yaml\n" + with("port: ", "port: ") + "```\n",
		`line \d+ has a no-break space`:                                        with("port: ", "port:\u00a0"),
		`"port" already defined`:                                               with("port: 8080", "port: 8080\n    port: 80"),
		`second YAML document`:                                                 clean + "---\napi: {}\n",
		`prometheus.token: secrets do not go in this file`:                     clean + "prometheus: {token: hunter2}",
		`already the baseline of service checkout`:                             with("plans:", "  twin: {hosts: a, port: 1, container: shop-checkout-1}\nplans:"),
		`no shell.*\[python, manage.py, migrate\]`:                             with("plan: careful", "migrate: python manage.py migrate"),
		`"worker, beat" is not one name`:                                       with("plan: careful", "workers: worker, beat"),
		`shop-checkout-1 is the baseline of service checkout`:                  with("plan: careful", "workers: [shop-checkout-1]"),
		`mail is already a worker`:                                             with("plan: careful", "workers: [mail, mail]"),
		`keep would leave canary_env`:                                          with("plan: careful", "promotion: keep"),
		`larger than the limit`:                                                strings.Repeat("#", config.MaxFileSize+1),
		`aliasing`:                                                             aliasBomb(),
	} {
		_, err := load(t, t.TempDir(), content)
		require.Error(t, err, want)
		assert.Regexp(t, want, err.Error())
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func aliasBomb() string {
	lines := []string{"x-a: &a [x, x, x, x, x, x, x, x, x]"}
	for name := 'b'; name < 'l'; name++ {
		lines = append(lines, "x-"+string(name)+": &"+string(name)+" ["+strings.Repeat("*"+string(name-1)+", ", 9)+"]")
	}
	return strings.Join(append(lines, "services: *k"), "\n")
}

func TestVariablesOverrideTheFile(t *testing.T) {
	t.Setenv("SLUICE_GATEWAY_ADMIN_LISTEN", ":9")
	t.Setenv("SLUICE_DATA_DIR", "/srv/sluice")
	t.Setenv("SLUICE_API_LISTEN", "")
	t.Setenv("SLUICE_TOKEN", "the CLI's, not a key")
	cfg, err := load(t, t.TempDir(), clean)
	require.NoError(t, err)
	assert.Equal(t, []string{":9", "/srv/sluice", "127.0.0.1:8090"}, []string{cfg.Gateway.AdminListen, cfg.DataDir, cfg.API.Listen})
}

func TestTheCLIFindsSluicedDespiteAMistakeInAService(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("SLUICE_CONFIG", filepath.Join(dir, "sluice.yaml"))
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	running := config.Config{DataDir: dir, API: config.API{Listen: ":9", TLS: config.ServerTLS{CertFile: filepath.Join(dir, "api.pem")}}}
	withdraw, err := running.LeaveContact(filepath.Join(dir, "sluice.yaml"))
	require.NoError(t, err)
	defer withdraw()
	const rest = "x-base: &base {data_dir: .}\n<<: *base\napi: {tls: {cert_file: api.pem}}\n"
	for content, cause := range map[string]string{
		rest + "services: {shop: {prot: 80}}":                                          "prot",
		"services:\n  shop:\n\tport: 80\n\n# a comment\n    hosts: [unclosed\n" + rest: "yaml: line",
		"\ufeffservices:\r\n  shop: {hosts: *}\r\n\r\n  web: \"\r\n" + rest:            "yaml: line",
		"data_dir: [.": "yaml: line",
		"services:\n  shop: {prot: &file api.pem}\ndata_dir: .\napi: {tls: {cert_file: *file}}": "prot",
	} {
		_, err := load(t, dir, content)
		require.ErrorContains(t, err, cause)
		local, err := config.Local()
		require.NoError(t, err, content)
		assert.Equal(t, []string{"https://127.0.0.1:9", filepath.Join(dir, "sluiced.token"), filepath.Join(dir, "api.pem")}, []string{local.URL, local.Token.File, local.TLS.CAFile})
	}
}

func TestCallersMayChooseOnlyPlansAsStrongAsTheServices(t *testing.T) {
	cfg := config.Default()
	for plan, allowed := range map[string]bool{"": true, "default": true, "progressive": true, "low-traffic": false, "blue-green": false} {
		_, err := cfg.PlanFor(config.Service{}, plan)
		assert.Equal(t, allowed, err == nil, plan)
		_, err = cfg.PlanFor(config.Service{AllowedPlans: []string{plan}}, plan)
		assert.NoError(t, err)
	}
}
