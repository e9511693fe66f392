package routing

import (
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func sampleDirectory() *Directory[string] {
	d := &Directory[string]{}
	for service, a := range map[string]Address{
		"shop": {"public", "Shop.Example.com", "/"}, "api": {"public", "shop.example.com", "/api/"}, "v2": {"public", "shop.example.com", "/api/v2"},
		"tenants": {"public", "*.example.com", "/"}, "status": {"public", "*", "/status"}, "six": {"public", "[::1]", "/"},
		"billing": {"internal", "billing", "/"},
	} {
		d.Move(service, nil, []Address{a})
	}
	return d
}

func TestFind(t *testing.T) {
	d := sampleDirectory()
	for request, want := range map[string]string{
		"public shop.example.com /":               "shop",
		"public SHOP.example.com.:8443 /cart":     "shop",
		"public shop.example.com /api":            "api",
		"public shop.example.com /apiary":         "shop",
		"public shop.example.com /api/v2/x":       "v2",
		"public shop.example.com /api/../secret":  "shop",
		"public shop.example.com /secret/../api/": "shop",
		"public a.b.example.com /status":          "tenants",
		"public example.com /":                    "",
		"public badexample.com /":                 "",
		"public other.test /status/x":             "status",
		"public  /status":                         "status",
		"public [::1]:80 /":                       "six",
		"public billing /":                        "",
		"internal billing:8080 /":                 "billing",
		"internal shop.example.com /":             "",
	} {
		parts := strings.Split(request, " ")
		got, _ := d.Find(parts[0], parts[1], parts[2])
		assert.Equal(t, want, got, request)
	}
	assert.True(t, d.Names("public", "shop.example.com"))
	for _, host := range []string{"a.example.com", ".example.com", "", "billing"} {
		assert.False(t, d.Names("public", host), host)
	}
}

func TestMoveLeavesAnAddressThatAnotherHasTaken(t *testing.T) {
	var d Directory[string]
	a, b := []Address{{"public", "a", "/"}}, []Address{{"public", "b", "/"}}
	d.Move("one", nil, a)
	d.Move("two", nil, b)
	d.Move("one", a, b)
	d.Move("two", b, nil)
	_, found := d.Find("public", "a", "/")
	assert.False(t, found)
	got, _ := d.Find("public", "b", "/")
	assert.Equal(t, "one", got)
}

func FuzzFind(f *testing.F) {
	f.Add("shop.example.com:80", "/api/./../x")
	f.Add(".:", "*")
	d := sampleDirectory()
	f.Fuzz(func(t *testing.T, host, requestPath string) {
		service, _ := d.Find("public", host, requestPath)
		require.NotEqual(t, "billing", service)
		if service == "api" {
			require.True(t, strings.HasPrefix(path.Clean(requestPath)+"/", "/api/"))
		}
	})
}
