package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// note adds a line to the journal that all of the app's containers share.
func note(what string) error {
	journal, err := os.OpenFile("/data/journal", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(journal, what, os.Getenv("APP_VERSION"))
	return errors.Join(err, journal.Close())
}

// setting reads a duration from a variable, or returns 0.
func setting(name string) time.Duration {
	d, _ := time.ParseDuration(os.Getenv(name))
	return d
}

func migrate() error {
	// Careless tools print their credentials.
	fmt.Printf("connecting with the key %q\n", os.Getenv("SECRET_KEY"))
	if err := note("migrate"); err != nil {
		return err
	}
	time.Sleep(setting("MIGRATION_TIME"))
	if os.Getenv("MIGRATION_FAILS") != "" {
		return errors.New("the column exists already")
	}
	fmt.Println("added a column")
	return nil
}

// work takes a moment to stop, as a worker does that finishes its job.
func work(name string) error {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	if err := note("start " + name); err != nil {
		return err
	}
	var crash <-chan time.Time
	if after := setting("WORKER_CRASH_AFTER"); after > 0 {
		crash = time.After(after)
	}
	select {
	case <-crash:
		return errors.Join(errors.New("crashing, as WORKER_CRASH_AFTER asks"), note("crash "+name))
	case <-stop:
		time.Sleep(300 * time.Millisecond)
		return note("stop " + name)
	}
}
