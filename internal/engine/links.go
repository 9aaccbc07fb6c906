package engine

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/remit/remit/internal/canon"
	"github.com/remit/remit/internal/limit"
)

// A disk follows symbolic links for one call. It remembers what it finds, so
// that every string of a large argument can be followed. The zero disk is ready.
type disk struct{ directories map[string]*directory }

type directory struct {
	// found has each name that exists, with its target if it is a link.
	found  map[string]string
	misses int
	// listed has all its names, folded, once reading them is cheaper than asking for each.
	listed map[string]bool
}

// resolve follows the links in as much of an absolute path as exists.
func (d *disk) resolve(path string) string {
	const mostLinks = 40 // where Linux gives up
	return d.follow(path, mostLinks)
}

func (d *disk) follow(path string, links int) string {
	const separator = string(filepath.Separator)
	volume := filepath.VolumeName(path)
	segments := strings.Split(filepath.ToSlash(path[len(volume):]), "/")
	existing, absent := volume+separator, []string(nil)
	for i, segment := range segments {
		switch {
		case segment == "" || segment == ".":
		case segment == ".." && len(absent) > 0:
			absent = absent[:len(absent)-1] // the kernel would give up, but Python's realpath goes on
		case segment == "..":
			existing = filepath.Dir(existing)
		case len(absent) > 0:
			absent = append(absent, segment)
		default:
			switch target, exists := d.look(existing, segment); {
			case !exists:
				absent = append(absent, segment)
			case target == "" || links == 0:
				existing = filepath.Join(existing, segment)
			default: // even a link to a file that does not exist yet can be written through
				if !filepath.IsAbs(target) {
					target = existing + separator + target
				}
				return d.follow(target+separator+strings.Join(segments[i+1:], separator), links-1)
			}
		}
	}
	return filepath.Join(existing, strings.Join(absent, separator))
}

// look reports whether dir has name, and where it leads if it is a link.
func (d *disk) look(dir, name string) (target string, exists bool) {
	known := d.directory(dir)
	if target, exists = known.found[name]; exists || known.listed != nil && !known.listed[foldName(name)] {
		return target, exists
	}
	path := filepath.Join(dir, name)
	info, err := os.Lstat(path)
	if err != nil {
		if known.misses++; known.misses == limit.PathLookups {
			known.listed = listNames(dir)
		}
		return "", false
	}
	if info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0 { // a Windows junction is irregular
		target, _ = os.Readlink(path)
	}
	known.found[name] = target
	return target, true
}

func (d *disk) directory(path string) *directory {
	if d.directories == nil {
		d.directories = map[string]*directory{}
	}
	if d.directories[path] == nil {
		d.directories[path] = &directory{found: map[string]string{}}
	}
	return d.directories[path]
}

// listNames returns nil for a directory that can't be read.
func listNames(dir string) map[string]bool {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil
	}
	names := make(map[string]bool, len(entries))
	for _, entry := range entries {
		names[foldName(entry.Name())] = true
	}
	return names
}

// foldName drops what some file systems ignore: case, and how an accent is encoded.
func foldName(name string) string { return canon.Fold(norm.NFC.String(name)) }
