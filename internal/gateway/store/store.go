// Package store keeps the gateway's state on disk: one record for each service, with a checksum, in each of two
// files. Damage to one is mended from the other.
package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	mainFile  = "gateway.db"
	spareFile = "gateway.db.spare"
	// lockWait lets a gateway that was just killed finish dying.
	lockWait = time.Second
)

var (
	errUnlocked = errors.New("the gateway is handing over to a new process")
	errInUse    = errors.New("another sluice-gateway is using the data directory")
)

// Store is a locked data directory. The caller keeps its methods from running at the same time, but for Damaged.
type Store struct {
	// Path is that of the main file.
	Path string
	// Secret signs affinity cookies when a release brings no secret of its own.
	Secret string
	// Lost is set if damage has cost records, and its traces had not been cleared away when the store was opened.
	Lost bool

	main, spare storeFile
	lock        *flock.Flock
	stamp       stamp
	records     map[string][]byte
}

// Open locks a data directory and reads its state.
func Open(dir string, vet Vet) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot create the data directory: %w. Name another with --data-dir", err)
	}
	s := &Store{Path: filepath.Join(dir, mainFile), lock: flock.New(filepath.Join(dir, "gateway.lock"))}
	s.main.path, s.spare.path = s.Path, filepath.Join(dir, spareFile)
	err := s.Lock()
	if err == nil {
		err = s.load(vet)
	}
	if errors.Is(err, errInUse) {
		err = fmt.Errorf("%w %s. Stop it, or name another directory with --data-dir", err, dir)
	}
	if err != nil {
		return nil, errors.Join(err, s.Unlock())
	}
	return s, nil
}

// Lock takes the lock. The files are made anew by the next write, whatever became of them meanwhile.
func (s *Store) Lock() error {
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	_, err := s.lock.TryLockContext(ctx, lockWait/50)
	if errors.Is(err, context.DeadlineExceeded) {
		return errInUse
	} else if err != nil {
		return fmt.Errorf("cannot lock the data directory: %w. Check its owner, or name another with --data-dir", err)
	}
	return nil
}

func (s *Store) load(vet Vet) error {
	main, err := s.main.read(vet)
	if err != nil {
		return err
	}
	spare, err := s.spare.read(vet)
	if err != nil {
		return err
	}
	if !main.missing && (!main.sound() || behind(main, spare)) {
		s.main.setAside()
	}
	if !main.missing && !spare.missing && !spare.sound() {
		s.spare.setAside()
	}
	state, damaged := reconcile(main, spare), s.Damaged()
	s.Secret, s.Lost = cmp.Or(state.stamp.Secret, state.secret, rand.Text()), state.stamp.Lost && len(damaged) > 0
	s.records = state.records
	s.stamp = stamp{Secret: s.Secret, Serial: max(1, state.stamp.Serial), Digest: digestOf(s.records), Lost: s.Lost}
	if len(damaged) > 0 {
		slog.Error("damaged state was set aside; delete it once the disk has been checked", "files", damaged, "services_lost", s.Lost)
	}

	// New files also shed the damage that reading does not find, such as that in the list of free pages.
	// On a full disk the old ones serve, if they hold the same.
	for file, found := range map[*storeFile]contents{&s.main: main, &s.spare: spare} {
		err := file.rebuild(s.stamp, s.records)
		if err != nil && found.sound() && !found.unsealed && found.stamp == s.stamp {
			err = guarded(func() (err error) {
				file.db, err = file.open(false)
				return err
			})
		}
		if err != nil {
			slog.Error("the gateway serves, but cannot write its state", "file", file.path, "error", err)
		}
	}
	return nil
}

// Damaged lists the damaged files that have been set aside and not yet deleted.
func (s *Store) Damaged() (paths []string) {
	for _, path := range []string{s.main.asidePath(), s.spare.asidePath()} {
		if _, err := os.Stat(path); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// Locked reports whether the store may be written.
func (s *Store) Locked() bool { return s.lock.Locked() }

// Unlock closes the files, and leaves the directory to another process.
func (s *Store) Unlock() error { return errors.Join(s.main.close(), s.spare.close(), s.lock.Unlock()) }

// Records returns each service's JSON object. The caller must not change them.
func (s *Store) Records() map[string][]byte { return s.records }

// Write stores all the JSON objects or none, and returns once they are on disk. A nil one is deleted.
func (s *Store) Write(records map[string][]byte) error {
	if !s.Locked() {
		return errUnlocked
	}
	next, changed := s.stamp, map[string][]byte{}
	for name, stored := range records {
		if stored != nil {
			stored = seal(name, stored)
		}
		if !bytes.Equal(stored, s.records[name]) {
			changed[name] = stored
			next.Digest ^= checksum(name, s.records[name]) ^ checksum(name, stored)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	next.Serial++
	all := func() map[string][]byte { return withChanges(maps.Clone(s.records), changed) }
	if err := s.main.write(next, changed, all); err != nil {
		return err
	}
	if s.spare.write(next, changed, all) != nil {
		// No spare is better than one that has missed a trip. The next write makes another.
		_, _ = s.spare.close(), os.Remove(s.spare.path)
	}
	s.stamp, s.records = next, withChanges(s.records, changed)
	return nil
}

func withChanges(records, changed map[string][]byte) map[string][]byte {
	for name, stored := range changed {
		records[name] = stored
		if stored == nil {
			delete(records, name)
		}
	}
	return records
}
