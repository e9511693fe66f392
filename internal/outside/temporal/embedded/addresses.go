package embedded

import (
	"context"
	"fmt"
	"net"

	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/common/testing/freeport"
)

// addresses says where each of Temporal's services listens.
type addresses map[primitives.ServiceName]*net.TCPAddr

// chooseAddresses tries the frontend's address first, since the server exits the process if it cannot bind.
func chooseAddresses(ctx context.Context, listen string) (addresses, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", listen)
	if err != nil {
		return nil, fmt.Errorf("the embedded Temporal server cannot listen on %s: %w. Free the port, or set temporal.listen to another",
			listen, err)
	}
	frontend, _ := listener.Addr().(*net.TCPAddr)
	if err := listener.Close(); err != nil {
		return nil, err
	}
	// A port from freeport stays out of the kernel's own choices until the server has bound it.
	if _, port, _ := net.SplitHostPort(listen); port == "0" {
		frontend.Port = freeport.MustGetFreePort()
	}
	chosen := addresses{primitives.FrontendService: frontend}
	for _, service := range []primitives.ServiceName{
		primitives.InternalFrontendService, primitives.HistoryService, primitives.MatchingService, primitives.WorkerService,
	} {
		chosen[service] = &net.TCPAddr{IP: loopback, Port: freeport.MustGetFreePort()}
	}
	return chosen, nil
}

func (a addresses) services() (names []string) {
	for service := range a {
		names = append(names, string(service))
	}
	return names
}

// hosts fixes the membership, which spares each service a gossip port.
func (a addresses) hosts() map[primitives.ServiceName]static.Hosts {
	hosts := map[primitives.ServiceName]static.Hosts{}
	for service, address := range a {
		hosts[service] = static.SingleLocalHost(address.String())
	}
	return hosts
}
