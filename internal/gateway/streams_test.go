package gateway_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"sluice/internal/config"
	"sluice/internal/gateway/api"
	"sluice/internal/timespan"
)

func echoSocket(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		for err == nil {
			var message []byte
			if _, message, err = conn.Read(r.Context()); err == nil {
				err = conn.Write(r.Context(), websocket.MessageText, append([]byte(name+" "), message...))
			}
		}
	}
}

func TestAWebSocketOutlivesADrainAndItsLifetimeIsNotLatency(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	open := func() (*websocket.Conn, func() string) {
		conn, _, err := websocket.Dial(r.ctx, r.url, nil) //nolint:bodyclose // the library owns it
		r.ok(err)
		t.Cleanup(func() { _ = conn.CloseNow() })
		return conn, func() string {
			r.ok(conn.Write(r.ctx, websocket.MessageText, []byte("hello")))
			_, reply, err := conn.Read(r.ctx)
			r.ok(err)
			return string(reply)
		}
	}
	r.add("old", "v1", echoSocket("old"))
	conn, greet := open()
	r.add("new", "v2", echoSocket("new"))

	drained, err := r.admin.Drain(r.ctx, "shop", "old", 1100*time.Millisecond)
	r.ok(err)
	assert.EqualValues(t, 1, drained.InFlight)
	assert.Equal(t, "old hello", greet())
	_, greetAnew := open()
	assert.Equal(t, "new hello", greetAnew())

	r.ok(conn.Close(websocket.StatusNormalClosure, ""))
	drained, err = r.admin.Drain(r.ctx, "shop", "old", patience)
	r.ok(err)
	assert.Zero(t, drained.InFlight)
	assert.Equal(t, []string{"1"}, r.series("stella_router_request_duration_seconds_bucket", `"old"`, `le="1"`))
}

type echoService struct {
	grpc_testing.UnimplementedTestServiceServer
}

func (echoService) UnaryCall(ctx context.Context, req *grpc_testing.SimpleRequest) (*grpc_testing.SimpleResponse, error) {
	_ = grpc.SetTrailer(ctx, metadata.Pairs("cost", "3", "x-sluice-outcome", "ok"))
	return &grpc_testing.SimpleResponse{Payload: req.GetPayload()}, status.Error(codes.Code(req.GetResponseSize()), "as asked")
}

func (echoService) FullDuplexCall(stream grpc_testing.TestService_FullDuplexCallServer) error {
	for {
		req, err := stream.Recv()
		if err != nil {
			return nil
		}
		if err := stream.Send(&grpc_testing.StreamingOutputCallResponse{Payload: req.GetPayload()}); err != nil {
			return err
		}
	}
}

func TestGRPCNeedsNoSettingAndItsServerFaultsAreErrors(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	listener, err := new(net.ListenConfig).Listen(r.ctx, "tcp", "127.0.0.1:0")
	r.ok(err)
	server := grpc.NewServer()
	grpc_testing.RegisterTestServiceServer(server, echoService{})
	go server.Serve(listener) //nolint:errcheck // ends with Stop
	defer server.Stop()
	r.register("a", api.Instance{Version: "v1", URL: "http://" + listener.Addr().String()})
	conn, err := grpc.NewClient(strings.TrimPrefix(r.url, "http://"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	r.ok(err)
	defer conn.Close()
	client := grpc_testing.NewTestServiceClient(conn)

	for _, code := range []codes.Code{codes.OK, codes.NotFound, codes.Internal} {
		var trailer metadata.MD
		_, err := client.UnaryCall(r.ctx, &grpc_testing.SimpleRequest{ResponseSize: int32(code)}, grpc.Trailer(&trailer))
		assert.Equal(t, code, status.Code(err))
		assert.Equal(t, []string{"3"}, trailer["cost"])
		assert.NotContains(t, trailer, "x-sluice-outcome")
	}
	stream, err := client.FullDuplexCall(r.ctx)
	r.ok(err)
	for _, size := range []int{1, 1 << 20, 2} {
		r.ok(stream.Send(&grpc_testing.StreamingOutputCallRequest{Payload: &grpc_testing.Payload{Body: noise(size)}}))
		reply, err := stream.Recv()
		r.ok(err)
		assert.Equal(t, digest(noise(size)), digest(reply.GetPayload().GetBody()))
	}
	r.ok(stream.CloseSend())
	_, err = stream.Recv()
	require.ErrorIs(t, err, io.EOF)
	assert.Equal(t, []string{"1"}, r.errors())
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }

// It is not parallel, so that it has the allocator to itself.
func TestLargeBodiesPassInFlatMemory(t *testing.T) {
	const size = 256 << 20
	r := newRig(t, api.Service{})
	r.add("a", "v1", func(w http.ResponseWriter, req *http.Request) {
		n, _ := io.Copy(io.Discard, req.Body)
		_, _ = io.CopyN(w, zeros{}, n)
	})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	resp, err := r.client.Do(newRequest(t, http.MethodPut, r.url, io.LimitReader(zeros{}, size)))
	r.ok(err)
	defer resp.Body.Close()
	n, err := io.Copy(io.Discard, resp.Body)
	r.ok(err)
	runtime.ReadMemStats(&after)
	assert.EqualValues(t, size, n)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(size/8))
}

func TestStalledClientsAreDroppedAndAreNoError(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{}, func(c *config.Config) { c.Gateway.Limits.StallTimeout = timespan.Duration(100 * time.Millisecond) })
	a := r.add("a", "v1", func(w http.ResponseWriter, req *http.Request) {
		if _, err := io.Copy(io.Discard, req.Body); err == nil {
			_, _ = io.CopyN(w, zeros{}, 1<<30)
		}
	})
	for _, length := range []int{10, 1 << 20} {
		conn := r.dial()
		_, _ = fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: shop\r\nContent-Length: %d\r\n\r\nhalf", length)
		reply, err := io.ReadAll(conn)
		r.ok(err)
		assert.Regexp(t, "^HTTP/1.1 400 ", string(reply))
	}
	_, _ = io.WriteString(r.dial(), "GET / HTTP/1.1\r\nHost: shop\r\n\r\n")
	r.await("the download starts", func() bool { return a.requests.Load() == 2 })
	assert.Equal(t, []string{"0"}, r.errors())
}

func TestTheRestOfARefusedBodyIsNotTakenForARequest(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	a := r.add("a", "v1", func(w http.ResponseWriter, _ *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		w.WriteHeader(http.StatusForbidden)
	})
	conn := r.dial()
	_, _ = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: shop\r\nContent-Length: 100000\r\n\r\n")
	replies := bufio.NewReader(conn)
	resp, err := http.ReadResponse(replies, nil)
	r.ok(err)
	r.ok(resp.Body.Close())
	assert.Equal(t, http.StatusForbidden, resp.StatusCode)
	assert.True(t, resp.Close)
	_, _ = io.WriteString(conn, "GET /inner HTTP/1.1\r\nHost: shop\r\n\r\n")
	rest, _ := io.ReadAll(replies)
	assert.Empty(t, rest)
	assert.EqualValues(t, 1, a.requests.Load())
}

func TestOnlyPlainRequestsReachTheApp(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	r.add("a", "v1", func(w http.ResponseWriter, req *http.Request) {
		_, _ = fmt.Fprint(w, req.Host, " ", req.RequestURI, " ", req.Header["Upgrade"])
	})
	for request, want := range map[string]string{
		"GET http://shop.test/a?b HTTP/1.1\r\nHost: other.test":                                    "200 shop.test /a?b []",
		"GET / HTTP/1.1\r\nHost: shop.test\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c": "200 shop.test / []",
		"GET /old HTTP/1.0\r\nHost: shop.test":                                                     "200 shop.test /old []",
		"CONNECT shop.test:443 HTTP/1.1\r\nHost: shop.test":                                        "405 this is not a forward proxy\n",
	} {
		conn := r.dial()
		_, _ = io.WriteString(conn, request+"\r\n\r\n")
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		r.ok(err)
		body, _ := io.ReadAll(resp.Body)
		r.ok(resp.Body.Close())
		assert.Equal(t, want, fmt.Sprint(resp.StatusCode, " ", string(body)))
	}
}
