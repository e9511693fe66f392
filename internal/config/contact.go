package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"sluice/internal/secret"
)

// Local finds the sluiced that runs on this host: its address, token and certificate.
func Local() (Endpoint, error) {
	path := DefaultFile()
	if !exists(path) {
		path = ""
	}
	cfg, err := load(path, "data_dir", "api")
	if err != nil {
		// A half-made edit must not keep an operator from aborting.
		if contact, found := readContact(path); found {
			return contact, nil
		}
		return Endpoint{}, fmt.Errorf("%w. Mend the file, or set SLUICE_URL and SLUICE_TOKEN", under(path, brief(err)))
	}
	url, err := secret.Ref{File: cfg.URLFile()}.Read()
	if err != nil {
		return Endpoint{}, fmt.Errorf("found no sluiced on this host (%w). Start it, or set SLUICE_URL and SLUICE_TOKEN", err)
	}
	return cfg.contact(url), nil
}

// contact names the token's file or variable, and never holds its value.
func (c *Config) contact(url string) Endpoint {
	return Endpoint{URL: url, Token: c.AdminToken(), TLS: ClientTLS{CAFile: c.API.TLS.CertFile}}
}

// contactFiles are where the sluiced that reads a configuration file says how to reach it. The CLI can find
// them without that file: the first as any user who shares the default data directory, the second as the same user.
func contactFiles(configFile, dataDir string) []string {
	absolute, _ := filepath.Abs(configFile) // fails only without a working directory, where the file is not found either
	name := fmt.Sprintf("sluiced-%.6x.json", sha256.Sum256([]byte(absolute)))
	files := []string{filepath.Join(dataDir, name)}
	if cache, err := os.UserCacheDir(); err == nil {
		files = append(files, filepath.Join(cache, "sluice", name))
	}
	return files
}

// LeaveContact records how the CLI reaches the sluiced that has read a configuration file, until withdraw is called.
func (c *Config) LeaveContact(configFile string) (withdraw func(), err error) {
	url := LocalURL(c.API.Listen, c.API.TLS)
	encoded, _ := json.Marshal(c.contact(url)) // strings always encode
	files := contactFiles(configFile, c.DataDir)
	for _, file := range files {
		sweepContacts(filepath.Dir(file))
		// A service's user may have no home, and the CLI needs these only while the file is broken.
		_ = errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), renameio.WriteFile(file, encoded, 0o600))
	}
	withdraw = func() {
		for _, file := range files {
			_ = os.Remove(file) // it may not have been written
		}
	}
	return withdraw, renameio.WriteFile(c.URLFile(), []byte(url+"\n"), 0o600)
}

func readContact(configFile string) (Endpoint, bool) {
	for _, file := range contactFiles(configFile, cmp.Or(os.Getenv("SLUICE_DATA_DIR"), defaultDataDir())) {
		if contact, found := contactIn(file); found {
			return contact, true
		}
	}
	return Endpoint{}, false
}

func contactIn(file string) (contact Endpoint, found bool) {
	encoded, err := os.ReadFile(file)
	found = err == nil && json.Unmarshal(encoded, &contact) == nil
	return contact, found
}

// sweepContacts removes the contact files of each sluiced that was killed, once its token file has gone too.
func sweepContacts(dir string) {
	files, _ := filepath.Glob(filepath.Join(dir, "sluiced-*.json")) // a directory with a bracket in its name is not swept
	for _, file := range files {
		if contact, found := contactIn(file); found && contact.Token.File != "" && !exists(contact.Token.File) {
			_ = os.Remove(file) // the next start tries again
		}
	}
}
