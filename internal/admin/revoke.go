package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/remit/remit/internal/evidence"
	"github.com/remit/remit/internal/jws"
	"github.com/remit/remit/internal/limit"
	"github.com/remit/remit/internal/sig"
	"github.com/remit/remit/internal/state"
	"github.com/remit/remit/internal/store"
	"github.com/remit/remit/token"
)

// Revoke stops a token with its descendants, a holder key, or a principal.
// Revoking twice changes nothing.
func (a *Admin) Revoke(ctx context.Context, subject state.Subject, note string) (state.Standing, error) {
	if err := errors.Join(checkSubject(subject, state.KindToken, state.KindKey, state.KindPrincipal), checkNote(note)); err != nil {
		return state.Standing{}, err
	}
	a.warnOfSlip(ctx, subject)
	return a.changeStanding(ctx, subject, store.Access{}, func(tx *store.Tx, standing *state.Standing) error {
		if standing.Revoked != nil {
			return nil
		}
		var err error
		standing.Revoked, err = a.recordStop(tx, subject, evidence.Operation{Action: "revoke", Note: note})
		return err
	})
}

// Reinstate takes a revocation back.
func (a *Admin) Reinstate(ctx context.Context, subject state.Subject, note string) (state.Standing, error) {
	if err := checkNote(note); err != nil {
		return state.Standing{}, err
	}
	return a.changeStanding(ctx, subject, store.Access{}, func(tx *store.Tx, standing *state.Standing) error {
		if standing.Revoked == nil {
			return fmt.Errorf("%s is not revoked", subject)
		}
		standing.Revoked = nil
		_, err := a.recordStop(tx, subject, evidence.Operation{Action: "reinstate", Note: note})
		return err
	})
}

// Stopped lists what is revoked or paused.
func (a *Admin) Stopped(ctx context.Context) ([]state.Standing, error) {
	all, err := state.All(ctx, a.store, state.Standings)
	if err != nil {
		return nil, err
	}
	restored, found, err := store.RestoredRow.Load(ctx, a.store)
	if found {
		all = append(all, state.Standing{Subject: state.Everything, Paused: &state.Stop{At: restored.BackedUpAt, Note: "the store was put back to this time"}})
	}
	return slices.DeleteFunc(all, func(s state.Standing) bool { return s.Revoked == nil && s.Paused == nil }), err
}

func (a *Admin) changeStanding(ctx context.Context, subject state.Subject, access store.Access,
	change func(*store.Tx, *state.Standing) error) (standing state.Standing, err error) {
	row := subject.Row()
	access.Write = append(access.Write, row.Key)
	err = a.store.Update(ctx, access, func(tx *store.Tx) error {
		standing, _ = row.Get(tx)
		standing.Subject = subject
		if err := change(tx, &standing); err != nil {
			return err
		}
		row.Put(tx, standing, state.Forever)
		return nil
	})
	return standing, err
}

func (a *Admin) recordStop(tx *store.Tx, subject state.Subject, operation evidence.Operation) (*state.Stop, error) {
	operation.Kind, operation.Subject = subject.Kind, subject.Name
	if subject.Kind == state.KindPrincipal {
		operation.Principal = subject.Name
	}
	stop := &state.Stop{ID: state.NewID(), At: tx.Now().UTC(), Note: operation.Note}
	return stop, a.state.Record(tx, state.Entry{ID: stop.ID, Type: evidence.TypeOperation, Lineage: operation.Lineage, Data: operation})
}

// warnOfSlip speaks up when a stop may not reach what the operator meant. It
// still goes ahead: the subject may just not have called yet.
func (a *Admin) warnOfSlip(ctx context.Context, subject state.Subject) {
	switch subject.Kind {
	case state.KindPrincipal:
		if len(a.policy.Grant(subject.Name)) == 0 && a.policy.Payments == nil && !a.policy.HasGroups() {
			a.log.Warn("the policy has no such principal; check the spelling", "principal", subject.Name)
		}
	case state.KindToken:
		if _, seen, err := a.store.Token(ctx, subject.Name); err == nil && !seen {
			a.log.Warn("the gate has not seen this token yet", "token", subject.Name)
		}
	case state.KindKey:
		if slices.ContainsFunc(a.policy.Anchors, func(anchor token.Anchor) bool { return state.Key(sig.Key(anchor.Key)) == subject }) {
			a.log.Warn("this stops the key as a holder only; to distrust the roots that it issued, remove it from the policy's issuers")
		}
	}
}

func checkSubject(subject state.Subject, kinds ...string) error {
	if !slices.Contains(kinds, subject.Kind) {
		return fmt.Errorf("the subject's kind must be one of %q", kinds)
	}
	switch subject.Kind {
	case state.KindToken:
		if digest, err := jws.Decode(subject.Name); err != nil || len(digest) != 32 {
			return errors.New("a token is named by its whole digest, 43 characters, which `remit inspect` and `remit log trace` show")
		}
	case state.KindKey:
		if key, err := sig.ParseKey(subject.Name); err != nil || state.Key(key) != subject {
			return errors.New("a key is named as ed25519:<base64url>")
		}
	case state.KindPrincipal:
		if subject.Name == "" || len(subject.Name) > limit.ClaimBytes {
			return fmt.Errorf("a principal's name has 1 to %d bytes", limit.ClaimBytes)
		}
	case state.KindEverything:
		if subject.Name != "" {
			return errors.New("everything takes no name")
		}
	}
	return nil
}

func checkNote(note string) error {
	if len(note) > limit.KeptTextBytes {
		return fmt.Errorf("the note is longer than %d bytes", limit.KeptTextBytes)
	}
	return nil
}
