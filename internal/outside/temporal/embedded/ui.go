package embedded

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"regexp"
	"strings"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	uiconfig "github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/route"
	"github.com/temporalio/ui-server/v2/ui"
	"go.temporal.io/sdk/client"

	"sluice/internal/config"
	"sluice/internal/server/api"
)

// newUI assembles the UI's routes into a handler. The UI's own server would open a port that
// checks no token, and drops its content security policy under a path prefix.
func newUI(frontend string, tls config.ServerTLS) (http.Handler, error) {
	settings, err := uiconfig.NewConfigProviderWithRefresh(&uiconfig.Config{
		TemporalGRPCAddress: frontend, TLS: uiconfig.TLS{CaFile: tls.CertFile},
		Port:     1, // must be set, and is never opened
		EnableUI: true, DefaultNamespace: client.DefaultNamespace, DisableNewsFetch: true,
		// The frontend would refuse these.
		BatchActionsDisabled: true, WorkflowUpdateDisabled: true, WorkflowPauseDisabled: true, ActivityCommandsDisabled: true,
	})
	if err != nil {
		return nil, err
	}
	assets, err := ui.Assets()
	if err != nil {
		return nil, err
	}
	if assets, err = fs.Sub(assets, "local"); err != nil {
		return nil, err
	}
	index, err := indexPage(assets)
	if err != nil {
		return nil, err
	}
	e := echo.New()
	e.Use(middleware.Recover(), middleware.Gzip())
	err = errors.Join(route.SetAPIRoutes(e, settings, nil), route.SetUIRoutes(e, "", assets, settings))
	route.SetRenderRoute(e, "/")
	e.GET("/*", index)
	return http.StripPrefix(api.TemporalUIPath, e), err
}

var (
	policyTag    = regexp.MustCompile(`<meta http-equiv="content-security-policy"[^>]*>`)
	inlineScript = regexp.MustCompile(`(?s)<script>(.*?)</script>`)
)

// indexPage moves the UI's start page under its path, with a policy that fits the changed script.
func indexPage(assets fs.FS) (echo.HandlerFunc, error) {
	original, err := fs.ReadFile(assets, "index.html")
	if err != nil {
		return nil, err
	}
	page := strings.NewReplacer(`base: ""`, `base: "`+api.TemporalUIPath+`"`, `"/_app/`, `"`+api.TemporalUIPath+`/_app/`).
		Replace(policyTag.ReplaceAllString(string(original), ""))
	script := inlineScript.FindStringSubmatch(page)
	if script == nil {
		return nil, errors.New("its start page has no script")
	}
	sum := sha256.Sum256([]byte(script[1]))
	policy := fmt.Sprintf("script-src 'self' 'sha256-%s'; object-src 'none'; frame-ancestors 'none'",
		base64.StdEncoding.EncodeToString(sum[:]))
	return func(c echo.Context) error {
		c.Response().Header().Set("Content-Security-Policy", policy)
		return c.HTML(http.StatusOK, page)
	}, nil
}
