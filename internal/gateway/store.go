package gateway

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	storeFile = "gateway.db"
	// storeFormat changes whenever an older gateway would misread a record.
	storeFormat = "1"
	// lockWait lets a gateway that was just killed finish dying.
	lockWait = time.Second
)

var (
	metaBucket, servicesBucket = []byte("meta"), []byte("services")
	formatKey, secretKey       = []byte("format"), []byte("secret")

	errUnlocked = errors.New("the gateway is handing over to a new process")
)

// store keeps one record for each service in a bbolt file, whose lock keeps a second gateway out.
type store struct {
	path string
	db   *bbolt.DB
	// secret signs affinity cookies when a release brings no secret of its own.
	secret string
}

func openStore(dir string) (*store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot create the data directory: %w. Name another with --data-dir", err)
	}
	s := &store{path: filepath.Join(dir, storeFile)}
	if err := s.open(); err != nil {
		return nil, err
	}
	if err := s.readMeta(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", s.path, err), s.close())
	}
	return s, nil
}

func (s *store) open() (err error) {
	s.db, err = bbolt.Open(s.path, 0o600, &bbolt.Options{Timeout: lockWait})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return fmt.Errorf("another sluice-gateway is using %s. Stop it, or name another directory with --data-dir", filepath.Dir(s.path))
	} else if err != nil {
		return fmt.Errorf("cannot open the gateway's state in %s: %w. Check its owner, restore it from a backup, or move it away to start empty", s.path, err)
	}
	return nil
}

// readMeta writes only to a new file, so that a gateway can start on a full disk.
func (s *store) readMeta() error {
	var format string
	err := s.db.View(func(tx *bbolt.Tx) error {
		if meta := tx.Bucket(metaBucket); meta != nil {
			format, s.secret = string(meta.Get(formatKey)), string(meta.Get(secretKey))
		}
		return nil
	})
	switch {
	case err != nil || format == storeFormat:
		return err
	case format != "":
		return fmt.Errorf("the state has format %s and this gateway reads format %s. Run the newer sluice-gateway that wrote it, or restore a backup", format, storeFormat)
	}
	s.secret = rand.Text()
	return s.db.Update(func(tx *bbolt.Tx) error {
		meta, err := tx.CreateBucket(metaBucket)
		if err != nil {
			return err
		}
		_, err = tx.CreateBucket(servicesBucket)
		return errors.Join(err, meta.Put(formatKey, []byte(storeFormat)), meta.Put(secretKey, []byte(s.secret)))
	})
}

func (s *store) isOpen() bool { return s.db != nil }

func (s *store) close() error {
	db := s.db
	s.db = nil
	return db.Close()
}

func (s *store) read() (map[string]record, error) {
	records := map[string]record{}
	return records, s.db.View(func(tx *bbolt.Tx) error {
		return tx.Bucket(servicesBucket).ForEach(func(name, stored []byte) error {
			var r record
			if err := json.Unmarshal(stored, &r); err != nil {
				return fmt.Errorf("service %s: %w", name, err)
			}
			records[string(name)] = r
			return nil
		})
	})
}

// write stores all the records or none, and returns once they are on disk. A nil one is deleted.
func (s *store) write(records map[string]*record) error {
	if !s.isOpen() {
		return errUnlocked
	}
	tx, err := s.db.Begin(true)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // fails only after a commit
	services, changed := tx.Bucket(servicesBucket), false
	for name, r := range records {
		var encoded []byte
		if r != nil {
			if encoded, err = json.Marshal(r); err != nil {
				return err
			}
		}
		switch key := []byte(name); {
		case string(services.Get(key)) == string(encoded):
			continue
		case r == nil:
			err = services.Delete(key)
		default:
			err = services.Put(key, encoded)
		}
		if err != nil {
			return err
		}
		changed = true
	}
	if !changed {
		return nil
	}
	return tx.Commit()
}
