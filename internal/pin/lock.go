package pin

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit/remit/internal/yamlfile"
	"github.com/remit/remit/reason"
)

const lockVersion = 1

// A Lock is remit.lock: each server's reviewed tools, by their own names. A
// server is known by its proxy's --name, which is "" for a proxy without one.
type Lock map[string]map[string]Listing

type lockFile struct {
	Version int                             `json:"version"`
	Servers map[string]map[string]lockEntry `json:"servers"`
}

// A lockEntry keeps the descriptor beside its digest, so that a diff of the
// file shows a reviewer what changed.
type lockEntry struct {
	Digest     string         `json:"digest"`
	Descriptor jsontext.Value `json:"descriptor"`
}

// ParseLock reads a lock file.
func ParseLock(file *yamlfile.File) (Lock, error) {
	if err := file.RequireVersion(lockVersion); err != nil {
		return nil, err
	}
	var stored lockFile
	if err := file.Decode(&stored); err != nil {
		return nil, err
	}
	lock := Lock{}
	for server, tools := range stored.Servers {
		lock[server] = map[string]Listing{}
		for name, entry := range tools {
			listing, err := NewListing(entry.Descriptor)
			if err == nil && (listing.Digest != entry.Digest || listing.Name != name) {
				err = errors.New("the entry does not match its digest; restore the file, or remove the entry and accept the tool again")
			}
			if err != nil {
				return nil, file.Locate("/servers", yamlfile.At(server, yamlfile.At(name, fmt.Errorf("%s: %w", name, err))))
			}
			lock[server][name] = listing
		}
	}
	return lock, nil
}

// Marshal returns the lock file: sorted, with one field on a line.
func (l Lock) Marshal() ([]byte, error) {
	stored := lockFile{Version: lockVersion, Servers: map[string]map[string]lockEntry{}}
	for server, tools := range l {
		stored.Servers[server] = map[string]lockEntry{}
		for name, listing := range tools {
			stored.Servers[server][name] = lockEntry{listing.Digest, listing.Descriptor}
		}
	}
	data, err := json.Marshal(stored, json.Deterministic(true), jsontext.WithIndent("  "))
	return append(data, '\n'), err
}

// Check refuses a tool that is new, changed or no longer listed.
func (l Lock) Check(server string, seen Listing) error {
	pinned, ok := l[server][seen.Name]
	switch {
	case seen.Digest == "":
		return reason.ToolUnpinned.Errorf("the server does not list this tool, so it can't be held to remit.lock")
	case !ok:
		return reason.ToolUnpinned.Errorf("%.100q is not in remit.lock; review it with `remit pin check`, then `remit pin accept`", seen.Name)
	case pinned.Digest == seen.Digest:
		return nil
	}
	// The new text stays out of the message, which a model will read.
	fields := map[string]bool{}
	for _, change := range Diff(pinned, seen) {
		field := change.Field
		if change.Old == nil {
			field = "a new field"
		}
		fields[field] = true
	}
	return reason.ToolChanged.Errorf("%.100q has changed since it was pinned (%.300s); review it with `remit pin check`, then `remit pin accept`",
		seen.Name, strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
}
