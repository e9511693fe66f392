package rollout

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"sluice/internal/auth"
	"sluice/internal/outside/docker"
	"sluice/internal/release"
	"sluice/internal/roster"
	"sluice/internal/secret"
)

// Models holds the settings of a service and its workers, by Compose service.
type Models map[string]docker.Model

// settingsDocument holds a service's Models by their version's Settings. They are encrypted, with a key that
// is not in the ledger, because they hold the containers' secrets.
const settingsDocument = "settings"

// ErrSettingsLost says that a version's settings cannot be read back.
var ErrSettingsLost = errors.New("its settings are not on record, or settings.key in the data directory is not the one that they were stored with")

func (s Systems) settingsKey() ([]byte, error) {
	file := filepath.Join(s.Roster.Config().DataDir, "settings.key")
	if err := auth.Generate(file); err != nil {
		return nil, err
	}
	key, err := secret.Ref{File: file}.Read()
	sum := sha256.Sum256([]byte(key))
	return sum[:], err
}

func (s Systems) cipher() (cipher.AEAD, error) {
	key, err := s.settingsKey()
	if err != nil {
		return nil, err
	}
	block, _ := aes.NewCipher(key) // the length is right
	return cipher.NewGCMWithRandomNonce(block)
}

// digest names a change of settings. It is keyed, so that it cannot be used to guess a secret.
func (s Systems) digest(live string, from, to Models) (string, error) {
	key, err := s.settingsKey()
	mac := hmac.New(sha256.New, append([]byte("digest "+live), key...))
	for _, service := range slices.Sorted(maps.Keys(to)) {
		both := []map[string]string{from[service].Settings(nil), to[service].Settings(nil)}
		_ = json.NewEncoder(mac).Encode(both) // strings always encode, in key order
	}
	return hex.EncodeToString(mac.Sum(nil)[:8]), err
}

// StoreSettings records Models by the Settings that stand for them, and drops those that no version needs any more.
func (s Systems) StoreSettings(ctx context.Context, p roster.Pool, settings map[string]Models) error {
	box, err := s.cipher()
	if err != nil {
		return err
	}
	sealed := map[string][]byte{}
	if _, err := s.Ledger.Document(ctx, p.Name, settingsDocument, &sealed); err != nil {
		return err
	}
	maps.DeleteFunc(sealed, func(id string, _ []byte) bool {
		return id != p.State.Live.Settings && !slices.ContainsFunc(p.State.Past, func(v release.Version) bool { return v.Settings == id })
	})
	for id, models := range settings {
		plain, err := json.Marshal(models)
		if err != nil {
			return err
		}
		sealed[id] = box.Seal(nil, nil, plain, []byte(id))
	}
	return s.Ledger.SetDocument(ctx, p.Name, settingsDocument, sealed)
}

// StoredSettings reads what StoreSettings recorded.
func (s Systems) StoredSettings(ctx context.Context, service, id string) (models Models, err error) {
	box, err := s.cipher()
	if err != nil {
		return nil, err
	}
	sealed := map[string][]byte{}
	if _, err := s.Ledger.Document(ctx, service, settingsDocument, &sealed); err != nil {
		return nil, err
	}
	plain, err := box.Open(nil, nil, sealed[id], []byte(id))
	if err != nil {
		return nil, ErrSettingsLost
	}
	err = json.Unmarshal(plain, &models)
	return models, err
}

// newSettings returns the model for a container's successor, or nil if the release leaves its settings as they are.
func (j Job) newSettings(ctx context.Context, c docker.Container) (*docker.Model, error) {
	if j.Canary.Settings == j.Baseline.Settings {
		return nil, nil
	}
	models, err := j.StoredSettings(ctx, j.Service, j.Canary.Settings)
	if errors.Is(err, ErrSettingsLost) {
		return nil, release.End(release.Failed, "%s cannot be started: %v", j.Canary.Name, err)
	} else if err != nil {
		return nil, err
	}
	if m, found := models[c.Label(docker.ComposeService)]; found {
		return &m, nil
	}
	return nil, nil
}
