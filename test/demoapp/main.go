// Command demoapp is a web service whose faults can be set, for the demo and the tests.
//
//	demoapp                        serve on :8080, or on $PORT
//	demoapp shop                   serve the shop of the field stories there, with the traits in $TRAITS
//	demoapp migrate                note a migration in /data/journal, after $MIGRATION_TIME, and fail if $MIGRATION_FAILS
//	demoapp work NAME              note there when it starts and stops, and crash after $WORKER_CRASH_AFTER
//	demoapp healthcheck            exit 0 if that server is healthy
//	demoapp exit N                 exit with status N
//	demoapp load URL RPS DURATION  send steady GETs and print how many failed
//
// The behaviour type lists the variables. POST /control changes them while it runs.
// SIGUSR1 closes the listener and every connection for a second.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"sluice/test/field/shop"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	port := os.Getenv("PORT")
	if port == "" {
		port = "8080"
	}
	switch {
	case len(args) == 0:
		return serve(port, (*app).routes)
	case args[0] == "shop":
		return serve(port, func(*app) http.Handler { return shop.New(os.Getenv("APP_VERSION"), os.Getenv("TRAITS"), os.Stderr) })
	case args[0] == "migrate":
		return migrate()
	case args[0] == "work" && len(args) == 2:
		return work(args[1])
	case args[0] == "healthcheck":
		return get(&http.Client{Timeout: 2 * time.Second}, "http://127.0.0.1:"+port+"/healthz")
	case args[0] == "exit" && len(args) == 2:
		status, err := strconv.Atoi(args[1])
		if err != nil {
			return fmt.Errorf("exit needs a number: %w", err)
		}
		os.Exit(status)
	case args[0] == "load" && len(args) == 4:
		return load(args[1], args[2], args[3])
	}
	return errors.New("usage: demoapp [shop | migrate | work NAME | healthcheck | exit N | load URL RPS DURATION]")
}

func serve(port string, routes func(*app) http.Handler) error {
	app, err := newApp(os.LookupEnv)
	if err != nil {
		return err
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, os.Interrupt)
	gap := make(chan os.Signal, 1)
	signal.Notify(gap, syscall.SIGUSR1)
	handler := routes(app)
	listen := func() (*http.Server, <-chan error) {
		server, failed := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}, make(chan error, 1)
		listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", ":"+port)
		if err != nil {
			failed <- err
			return server, failed
		}
		log.Printf("demoapp %s listening on %s", app.behaviour.Load().version, listener.Addr())
		go func() { failed <- server.Serve(listener) }()
		return server, failed
	}
	server, failed := listen()
	for {
		select {
		case <-gap:
			_ = server.Close()
			time.Sleep(time.Second)
			server, failed = listen()
			continue
		case err := <-failed:
			return err
		case <-app.crash.C:
			return errors.New("crashing, as CRASH_AFTER asks")
		case <-stop:
		}
		mode := app.behaviour.Load().shutdown
		log.Printf("asked to stop: %s", mode)
		switch mode {
		case graceful:
			return server.Shutdown(context.Background())
		case abrupt:
			return server.Close()
		}
	}
}
