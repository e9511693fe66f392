package harness

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"

	"go.temporal.io/api/proxy"
	"go.temporal.io/api/workflowservice/v1"
	sdk "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"sluice/internal/outside/temporal"
)

// Temporal connects to the stack's Temporal frontend, as an outside program would.
func (s *Stack) Temporal() sdk.Client {
	s.t.Helper()
	c, err := sdk.NewLazyClient(sdk.Options{
		HostPort: s.TemporalAddress, ConnectionOptions: sdk.ConnectionOptions{TLSDisabled: true},
		Credentials: sdk.NewAPIKeyStaticCredentials(s.Token()), Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	})
	Must(s.t, err)
	s.t.Cleanup(c.Close)
	return c
}

// StartTemporal runs a separate Temporal server, with the temporal command and its flags, and returns its address.
func StartTemporal(t T, flags ...string) string {
	t.Helper()
	address := FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	NewProcess(t, "", append([]string{"temporal", "server", "start-dev", "--headless", "--ip", host, "--port", port, "--log-level", "error"}, flags...)...).Start()
	Eventually(t, func() error {
		described := Run(t, "", nil, "temporal", "operator", "namespace", "describe", "--namespace", "default", "--address", address)
		return Unless(described.Code == 0, "%s", described.Output())
	})
	return address
}

// ProxyTemporal starts a separate server, whose address it returns, and fronts it. Each activity is a
// call that changes something: one as its task is handed out, and one as its result comes back.
func ProxyTemporal(t T) (*Proxy, string) {
	t.Helper()
	var flags []string
	for name := range temporal.SearchAttributes() {
		flags = append(flags, "--search-attribute", name+"=Keyword")
	}
	p, address := &Proxy{Address: FreeAddress(t)}, StartTemporal(t, flags...)
	var names sync.Map // of activities, by task token
	intercept := func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) (err error) {
		call := Call{Name: method[strings.LastIndex(method, "/")+1:]}
		if done, ok := req.(interface{ GetTaskToken() []byte }); ok && strings.HasPrefix(call.Name, "RespondActivityTask") {
			name, _ := names.Load(string(done.GetTaskToken()))
			call = Call{fmt.Sprint("after ", name), true}
		}
		replied := p.decide(call, func() { err = invoke(ctx, method, req, reply, conn, options...) })
		if task, ok := reply.(*workflowservice.PollActivityTaskQueueResponse); ok && replied && task.GetWorkflowType().GetName() == "Release" {
			name := fmt.Sprint(task.GetActivityType().GetName(), " ", task.GetActivityId(), " ", task.GetWorkflowExecution().GetRunId())
			names.Store(string(task.GetTaskToken()), name)
			replied = p.decide(Call{"before " + name, true}, func() {})
		}
		if !replied {
			return status.Error(codes.Unavailable, "the connection broke")
		}
		return err
	}
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(intercept))
	Must(t, err)
	front, err := proxy.NewWorkflowServiceProxyServer(proxy.WorkflowServiceProxyOptions{Client: workflowservice.NewWorkflowServiceClient(conn)})
	Must(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", p.Address)
	Must(t, err)
	server := grpc.NewServer()
	workflowservice.RegisterWorkflowServiceServer(server, front)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = conn.Close(); server.Stop() })
	return p, address
}
