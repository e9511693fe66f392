package socket

import (
	"bytes"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/nettest"
)

func pipe() (*Conn, *Conn, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	near, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	if err != nil {
		return nil, nil, err
	}
	far, err := listener.AcceptTCP()
	if err != nil {
		return nil, nil, err
	}
	return Wrap(near), Wrap(far), nil
}

func pair(t *testing.T) (near, far *Conn) {
	t.Helper()
	near, far, err := pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func TestItKeepsTheContractOfNetConn(t *testing.T) {
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
		near, far, err := pipe()
		return near, far, func() { _, _ = near.Close(), far.Close() }, err
	})
}

func TestADeadlineThatWasMovedBackDoesNotFire(t *testing.T) {
	for _, later := range []time.Time{{}, time.Now().Add(time.Minute)} {
		near, far := pair(t)
		require.NoError(t, near.SetDeadline(time.Now().Add(time.Millisecond)))
		require.NoError(t, near.SetDeadline(later))
		time.AfterFunc(10*time.Millisecond, func() { _, _ = io.Copy(far, io.LimitReader(far, 2)) })
		require.NoError(t, near.Ask([]byte("hi")))
		_, err := io.ReadFull(near, make([]byte, 2))
		require.NoError(t, err)
	}
}

func TestAReadOfOneByteSeesDataADeadlineAndAHangUp(t *testing.T) {
	near, far := pair(t)
	one := make([]byte, 1)
	time.AfterFunc(time.Millisecond, func() { _ = near.SetReadDeadline(time.Unix(1, 0)) })
	_, err := near.Read(one)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.NoError(t, near.SetReadDeadline(time.Time{}))
	assert.True(t, near.Quiet())
	_, err = far.Write([]byte("x"))
	require.NoError(t, err)
	require.NoError(t, far.CloseWrite())
	_, err = near.Read(one)
	require.NoError(t, err)
	assert.Equal(t, "x", string(one))
	_, err = near.Read(one)
	require.ErrorIs(t, err, io.EOF)
	assert.False(t, near.Quiet())
}

func TestAskWritesMoreThanTheSocketHolds(t *testing.T) {
	near, far := pair(t)
	question := bytes.Repeat([]byte("0123456"), 2<<20)
	heard := make(chan []byte)
	go func() {
		got, _ := io.ReadAll(io.LimitReader(far, int64(len(question))))
		_ = far.Close()
		heard <- got
	}()
	require.NoError(t, near.Ask(question))
	assert.True(t, bytes.Equal(question, <-heard))
}
