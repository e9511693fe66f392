package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	maxRate     = 5000
	maxDuration = time.Hour
	maxOpen     = 256
)

// load prints "sent N failed M" when the time is up or it is asked to stop. Failures do not change its exit status.
func load(url, rate, duration string) error {
	rps, err := strconv.Atoi(rate)
	if err != nil || rps < 1 || rps > maxRate {
		return fmt.Errorf("RPS is %q: use 1 to %d", rate, maxRate)
	}
	length, err := time.ParseDuration(duration)
	if err != nil || length <= 0 || length > maxDuration {
		return fmt.Errorf("DURATION is %q: use a time such as 30s, up to %s", duration, maxDuration)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, length)
	defer cancel()

	client := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: maxOpen}}
	ticker := time.NewTicker(time.Second / time.Duration(rps))
	defer ticker.Stop()
	var sent, failed atomic.Int64
	var workers sync.WaitGroup
	for range maxOpen {
		workers.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-ticker.C:
				}
				sent.Add(1)
				if err := get(client, url); err != nil {
					failed.Add(1)
					log.Print(err)
				}
			}
		})
	}
	workers.Wait()
	fmt.Printf("sent %d failed %d\n", sent.Load(), failed.Load())
	return nil
}

func get(client *http.Client, url string) error {
	req, err := http.NewRequestWithContext(context.Background(), http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("%s answered %s", url, resp.Status)
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}
