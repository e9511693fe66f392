package gateway_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"sluice/internal/gateway/api"
)

// streamer answers a stream's first message, and then leaves the ending to the test.
type streamer struct {
	grpc_testing.UnimplementedTestServiceServer
	end, left chan error
}

func (s streamer) FullDuplexCall(stream grpc_testing.TestService_FullDuplexCallServer) error {
	if _, err := stream.Recv(); err != nil {
		return err
	}
	_ = stream.Send(&grpc_testing.StreamingOutputCallResponse{})
	select {
	case err := <-s.end:
		return err
	case <-stream.Context().Done():
		s.left <- stream.Context().Err()
		return nil
	}
}

func TestAStreamEndsAtOnceWhicheverSideEndsOrDiesWhileTheOtherIsIdle(t *testing.T) {
	t.Parallel()
	type ends struct {
		streamer
		server *grpc.Server
		client *grpc.ClientConn
		cancel func()
	}
	for name, c := range map[string]struct {
		end    func(ends)
		code   codes.Code
		errors string
	}{
		"the server refuses": {func(e ends) { e.end <- status.Error(codes.NotFound, "no") }, codes.NotFound, "0"},
		"the server fails":   {func(e ends) { e.end <- status.Error(codes.DataLoss, "no") }, codes.DataLoss, "1"},
		"the server dies":    {func(e ends) { e.server.Stop() }, codes.Internal, "1"},
		"the client cancels": {func(e ends) { e.cancel(); <-e.left }, codes.Canceled, "0"},
		"the client dies":    {func(e ends) { _ = e.client.Close(); <-e.left }, codes.Canceled, "0"},
	} {
		r := newRig(t, api.Service{})
		listener, err := new(net.ListenConfig).Listen(r.ctx, "tcp", "127.0.0.1:0")
		r.ok(err)
		e := ends{streamer: streamer{end: make(chan error), left: make(chan error, 1)}, server: grpc.NewServer()}
		grpc_testing.RegisterTestServiceServer(e.server, e.streamer)
		go func() { _ = e.server.Serve(listener) }()
		t.Cleanup(e.server.Stop)
		r.register("a", api.Instance{Version: "v1", URL: "http://" + listener.Addr().String()})
		e.client, err = grpc.NewClient(strings.TrimPrefix(r.url, "http://"), grpc.WithTransportCredentials(insecure.NewCredentials()))
		r.ok(err)
		t.Cleanup(func() { _ = e.client.Close() })
		ctx, cancel := context.WithTimeout(r.ctx, patience)
		e.cancel = cancel

		stream, err := grpc_testing.NewTestServiceClient(e.client).FullDuplexCall(ctx)
		r.ok(err)
		r.ok(stream.Send(&grpc_testing.StreamingOutputCallRequest{}))
		_, err = stream.Recv()
		r.ok(err)
		c.end(e)
		_, err = stream.Recv()
		if name != "the client dies" {
			assert.Equal(t, c.code, status.Code(err), name)
		}
		assert.Equal(t, []string{c.errors}, r.errors(), name)
		cancel()
	}
}

func TestAResponseEndsWhileTheUploadIsIdle(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"http1", "http2"} {
		for _, h2c := range []bool{false, true} {
			r := newRig(t, api.Service{Protocol: protocol})
			r.add("a", "v1", func(w http.ResponseWriter, req *http.Request) {
				_ = http.NewResponseController(w).EnableFullDuplex()
				_, _ = req.Body.Read(make([]byte, 5))
				w.Header().Set("Content-Length", "6")
				_, _ = io.WriteString(w, "enough")
				_ = http.NewResponseController(w).Flush()
			})
			body, more := io.Pipe()
			go func() { _, _ = io.WriteString(more, "first") }()
			resp, err := newClient(t, h2c).Do(newRequest(t, http.MethodPost, r.url, body))
			r.ok(err)
			text, err := io.ReadAll(resp.Body)
			r.ok(err)
			assert.Equal(t, "enough", string(text))
			assert.Equal(t, []string{"0"}, r.errors())
			_, _ = more.Close(), resp.Body.Close()
		}
	}
}
