package field

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"time"

	"sluice/test/harness"
)

// Experience is what a service's users met.
type Experience struct {
	// Uses counts API requests or page views, and Harm those that were bad through a version's or Sluice's fault.
	Uses, Harm int
	// HarmSeconds counts the seconds in which a harmed use began.
	HarmSeconds int
	FirstHarm   string
	// SignOuts counts all browsers' lost sessions, and MostSignOuts those of the unluckiest. A needless one
	// came from a process that the browser had already left once.
	SignOuts, MostSignOuts, NeedlessSignOuts int
}

// users is the traffic of one service.
type users struct {
	transport *http.Transport
	wg        sync.WaitGroup

	mu         sync.Mutex
	experience Experience
	harmed     map[int64]bool
}

// newUsers sends every request to the gateway's address, whatever its host.
func newUsers(gateway string) *users {
	return &users{harmed: map[int64]bool{}, transport: &http.Transport{
		MaxIdleConnsPerHost: 64, IdleConnTimeout: 5 * time.Second,
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, gateway)
		},
	}}
}

// count records one use, which harmed its user unless harm is nil.
func (u *users) count(began time.Time, harm error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.experience.Uses++
	if harm == nil {
		return
	}
	if u.experience.Harm == 0 {
		u.experience.FirstHarm = fmt.Sprintf("at %s: %v", began.Format(time.TimeOnly), harm)
	}
	u.harmed[began.Unix()] = true
	u.experience.Harm++
	u.experience.HarmSeconds = len(u.harmed)
}

// wait returns once every user has left.
func (u *users) wait() Experience {
	u.wg.Wait()
	u.transport.CloseIdleConnections()
	return u.experience
}

// send makes one request. It outlives the story's context, so that the end of a story harms nobody.
func (u *users) send(jar http.CookieJar, method, url string, header http.Header) (harness.Reply, error) {
	req, err := http.NewRequestWithContext(context.Background(), method, url, nil)
	if err != nil {
		return harness.Reply{}, err
	}
	req.Header = header
	resp, err := (&http.Client{Transport: u.transport, Jar: jar, Timeout: time.Minute}).Do(req)
	if err != nil {
		return harness.Reply{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return harness.Reply{Status: resp.StatusCode, Header: resp.Header, Body: string(body)}, err
}

// sleep reports whether the time passed before the context ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// about is a random wait with a mean, as between independent arrivals.
func about(mean time.Duration) time.Duration { return time.Duration(rand.ExpFloat64() * float64(mean)) }
