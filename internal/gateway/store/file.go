package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// storeFormat changes whenever an older gateway would misread a record.
const storeFormat = 2

var (
	metaBucket, servicesBucket     = []byte("meta"), []byte("services")
	formatKey, secretKey, stampKey = []byte("format"), []byte("secret"), []byte("stamp")

	errDamaged = errors.New("the file is damaged")
)

// storeFile is one copy of the state, in a bbolt file.
type storeFile struct {
	path string
	// db is nil until the file has been written whole by this process, or found to be sound.
	db *bbolt.DB
}

// guarded turns the panics and bad memory accesses with which bbolt meets a damaged file into an error.
func guarded(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errDamaged
		}
	}()
	return use()
}

func (f *storeFile) open(readOnly bool) (*bbolt.DB, error) {
	db, err := bbolt.Open(f.path, 0o600, &bbolt.Options{Timeout: lockWait, ReadOnly: readOnly})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, errInUse
	}
	return db, err
}

// read returns whatever can be read. An error is not about damage, and means that the file must be left alone.
func (f *storeFile) read(vet Vet) (c contents, err error) {
	c.records = map[string][]byte{}
	file, err := os.OpenFile(f.path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return contents{missing: true}, nil
	} else if err != nil {
		return c, fmt.Errorf("cannot open the gateway's state: %w. Check its owner, or move it away to start empty", err)
	}
	_ = file.Close()

	format := 0
	err = guarded(func() error {
		db, err := f.open(true)
		if err != nil {
			return err
		}
		defer db.Close()
		return db.View(func(tx *bbolt.Tx) error {
			c.broken = guarded(func() error {
				meta := tx.Bucket(metaBucket)
				format, _ = strconv.Atoi(string(meta.Get(formatKey))) // 0 is no format
				c.secret = string(meta.Get(secretKey)[:min(len(meta.Get(secretKey)), maxSecret)])
				c.takeStamp(meta.Get(stampKey))
				return nil
			}) != nil
			return tx.Bucket(servicesBucket).ForEach(func(name, stored []byte) error {
				// A damaged length can claim gigabytes.
				sound := false
				_ = guarded(func() error {
					sound = int64(len(name)+len(stored)) <= tx.Size() && c.take(string(name), stored, vet)
					return nil
				})
				c.broken = c.broken || !sound
				return nil
			})
		})
	})
	switch {
	case errors.Is(err, errInUse):
		return c, err
	case format > storeFormat:
		return c, fmt.Errorf("%s has format %d and this gateway reads format %d. "+
			"Run the newer sluice-gateway that wrote it, or restore a backup", f.path, format, storeFormat)
	}
	c.broken = c.broken || err != nil || format < 1
	return c, nil
}

// put writes the changed records, of which an empty one is deleted, with the stamp for the result.
func put(db *bbolt.DB, st stamp, changed map[string][]byte) error {
	encoded, err := json.Marshal(st)
	if err != nil {
		return err
	}
	return db.Update(func(tx *bbolt.Tx) error {
		meta, errMeta := tx.CreateBucketIfNotExists(metaBucket)
		services, err := tx.CreateBucketIfNotExists(servicesBucket)
		if err := errors.Join(errMeta, err); err != nil {
			return err
		}
		errs := []error{
			meta.Put(formatKey, []byte(strconv.Itoa(storeFormat))), meta.Put(secretKey, []byte(st.Secret)), meta.Put(stampKey, seal("", encoded)),
		}
		for name, stored := range changed {
			if stored == nil {
				errs = append(errs, services.Delete([]byte(name)))
			} else {
				errs = append(errs, services.Put([]byte(name), stored))
			}
		}
		return errors.Join(errs...)
	})
}

// write stores a change. If the file will not take it, the file is made anew from all the records.
func (f *storeFile) write(st stamp, changed map[string][]byte, all func() map[string][]byte) error {
	if f.db == nil {
		return f.rebuild(st, all())
	}
	err := guarded(func() error { return put(f.db, st, changed) })
	if errors.Is(err, errDamaged) {
		f.setAside()
		go f.db.Close() // after a panic it may never return
		f.db = nil
	}
	if err != nil && f.rebuild(st, all()) != nil {
		return err
	}
	return nil
}

// rebuild replaces the file with a new one, in one step.
func (f *storeFile) rebuild(st stamp, records map[string][]byte) error {
	draft := storeFile{path: f.path + ".new"}
	_ = os.Remove(draft.path) // left by a crash
	defer os.Remove(draft.path)
	db, err := draft.open(false)
	if err != nil {
		return err
	}
	if err := errors.Join(put(db, st, records), db.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.path, f.path); err != nil {
		return err
	}
	_ = f.close() // its file has been replaced
	dir, err := os.Open(filepath.Dir(f.path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Sync(); err != nil {
		return err
	}
	f.db, err = f.open(false)
	return err
}

func (f *storeFile) asidePath() string { return f.path + ".damaged" }

// setAside gives the file a second name, by which it outlasts the rebuild and is reported.
func (f *storeFile) setAside() {
	_ = os.Remove(f.asidePath())
	if os.Link(f.path, f.asidePath()) != nil {
		_ = os.WriteFile(f.asidePath(), nil, 0o600) // where there are no links, the report still needs the name
	}
}

func (f *storeFile) close() error {
	db := f.db
	f.db = nil
	if db == nil {
		return nil
	}
	return db.Close()
}
