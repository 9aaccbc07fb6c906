package state

import (
	"context"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"
	"time"

	"github.com/remit/remit/internal/config"
	"github.com/remit/remit/internal/evidence"
	"github.com/remit/remit/internal/sig"
	"github.com/remit/remit/internal/store"
	"github.com/remit/remit/internal/textfile"
)

// A LogKey is a key that may have signed checkpoints, from Since on.
type LogKey struct {
	Key   sig.Key   `json:"key"`
	Since time.Time `json:"since"`
}

var (
	logKeys = store.Table[LogKey]("log_key")
	// digestKeyRow is in the store so that all replicas share it. No export holds it.
	digestKeyRow = store.Table[[]byte]("secret").Key("arguments")
)

func (s *State) openKeys(ctx context.Context) (err error) {
	if _, err := s.currentLogKey(ctx); err != nil {
		return err
	}
	var found bool
	if s.digestKey, found, err = digestKeyRow.Load(ctx, s.Store); found || err != nil {
		return err
	}
	return s.Update(ctx, store.Access{Write: []store.Key{digestKeyRow.Key}}, func(tx *store.Tx) error {
		if s.digestKey, found = digestKeyRow.Get(tx); !found {
			s.digestKey = make([]byte, sha256.Size)
			_, _ = rand.Read(s.digestKey) // documented never to fail
			digestKeyRow.Put(tx, s.digestKey, Forever)
		}
		return nil
	})
}

// Digest returns a keyed digest, from which a reader of the log can't guess a short secret.
func (s *State) Digest(data []byte) string {
	mac := hmac.New(sha256.New, s.digestKey)
	mac.Write(data)
	return "hmac-sha-256:" + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// currentLogKey reads the key anew, so that a rotation needs no restart, and
// registers it before it signs anything.
func (s *State) currentLogKey(ctx context.Context) (key ed25519.PrivateKey, err error) {
	known := s.logKey.Load()
	switch {
	case s.keyFile != "":
		key, err = config.KeyOnFirstUse(s.keyFile)
	case known != nil:
		key = *known
	default:
		_, key, err = ed25519.GenerateKey(nil)
	}
	if err != nil || known != nil && known.Equal(key) {
		return key, err
	}
	row := logKeys.Key(config.PublicHalf(key).String())
	_, registered, err := row.Load(ctx, s.Store)
	if err == nil && !registered {
		err = s.Update(ctx, store.Access{Write: []store.Key{row.Key}}, func(tx *store.Tx) error {
			row.Put(tx, LogKey{Key: config.PublicHalf(key), Since: tx.Now().UTC()}, Forever)
			return nil
		})
	}
	if err == nil {
		s.logKey.Store(&key)
	}
	return key, err
}

// LogKeys returns every key that has been this log's, oldest first.
func (s *State) LogKeys(ctx context.Context) ([]LogKey, error) {
	keys, err := All(ctx, s.Store, logKeys)
	slices.SortFunc(keys, func(a, b LogKey) int { return a.Since.Compare(b.Since) })
	return keys, err
}

// RotateLogKey replaces the log's private key, and returns the new public key.
// Running gates that share the file sign their next checkpoint with it.
func (s *State) RotateLogKey(ctx context.Context) (sig.Key, error) {
	if s.keyFile == "" {
		return sig.Key{}, errors.New("the memory store has no lasting key to rotate")
	}
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return sig.Key{}, err
	}
	public := config.PublicHalf(key)
	// The old key signs the entry that announces the new one.
	err = s.Update(ctx, store.Access{}, func(tx *store.Tx) error {
		return s.RecordOperation(tx, evidence.Operation{Action: "rotate", Kind: "log_key", Subject: public.String()})
	})
	if err == nil {
		err = s.Sequence(ctx)
	}
	if err == nil {
		err = textfile.Replace(s.keyFile, sig.MarshalPrivateKey(key), 0o600)
	}
	if err == nil {
		_, err = s.currentLogKey(ctx)
	}
	return public, err
}
