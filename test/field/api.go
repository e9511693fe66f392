package field

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"sluice/test/field/shop"
)

// callAPI sends requests at a mean rate, each on time whatever became of earlier ones, until ctx ends.
// They go to some paths or, with none, to the shop's API.
func (u *users) callAPI(ctx context.Context, origin string, paths []string, perSecond float64) {
	mean := time.Duration(float64(time.Second) / perSecond)
	u.wg.Go(func() {
		for next := time.Now(); sleep(ctx, time.Until(next)); {
			u.wg.Go(func() { u.count(time.Now(), u.call(origin, paths)) })
			if perSecond < 1 {
				next = next.Add(mean) // by chance, a quiet service could otherwise have no traffic at all
			} else {
				next = next.Add(about(mean))
			}
		}
	})
}

// call makes one request, and says how it harmed its sender.
func (u *users) call(origin string, paths []string) error {
	method, path, scan := chooseRequest()
	if len(paths) > 0 {
		method, path, scan = http.MethodGet, paths[rand.N(len(paths))], false
	}
	reply, err := u.send(nil, method, origin+path, http.Header{"Accept": {"application/json"}, "User-Agent": {"shop-sdk/2.1"}})
	switch {
	case err != nil:
		return err
	case scan || reply.Header.Get(shop.FlakyHeader) != "":
		return nil
	case reply.Status != http.StatusOK || reply.Body == "":
		return fmt.Errorf("%s %s answered %q", method, path, reply)
	case reply.Header.Get(shop.DelayedHeader) != "":
		return fmt.Errorf("%s %s was slow", method, path)
	}
	return nil
}

// chooseRequest draws from six routes, two of them rare and one slow, and from a scanner's guesses.
func chooseRequest() (method, path string, scan bool) {
	switch percent := 100 * rand.Float64(); {
	case percent < 0.5:
		return http.MethodPost, "/api/refunds", false
	case percent < 1:
		return http.MethodGet, fmt.Sprint("/api/invoices/", rand.N(100000)), false
	case percent < 4:
		return http.MethodGet, "/api/reports", false
	case percent < 9:
		return http.MethodGet, fmt.Sprintf("/old-%x/index.php", rand.Uint32()), true
	case percent < 24:
		return http.MethodGet, fmt.Sprintf("/api/carts/%08x-7c1e-4b2a-9f3d-%012x", rand.Uint32(), rand.Uint64()>>16), false
	case percent < 45:
		return http.MethodGet, fmt.Sprint("/api/products?page=", rand.N(20)), false
	default:
		return http.MethodGet, fmt.Sprint("/api/products/", rand.N(shop.Products)), false
	}
}
