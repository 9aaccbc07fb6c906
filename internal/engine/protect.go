package engine

import (
	"bytes"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit/remit/internal/canon"
	"github.com/remit/remit/internal/config"
	"github.com/remit/remit/internal/limit"
	"github.com/remit/remit/internal/quote"
	"github.com/remit/remit/reason"
)

// sparesProtectedFiles keeps a tool from reading or rewriting the gate itself.
// Nothing marks an argument as a path, so every string is tried as one.
func (c *call) sparesProtectedFiles() error {
	guard := c.engine.pathGuard(c.policy)
	// Listing a directory above the files is harmless. Moving it is not.
	mayWrite := c.seen.Listed == nil || !c.seen.Listed.ReadOnly
	lookups := limit.PathLookups
	decoder := jsontext.NewDecoder(bytes.NewBuffer(c.request.Args))
	for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
		_, position := decoder.StackIndex(decoder.StackDepth())
		if isArgumentName := decoder.StackDepth() == 1 && position%2 == 1; isArgumentName || token.Kind() != '"' {
			continue
		}
		for _, path := range guard.readings(token.String()) {
			lookups--
			if guard.reaches(path, lookups >= 0) || mayWrite && guard.encloses(path) {
				return reason.ProtectedPath.Errorf("%s: the argument at %s reaches the gate's own policy, keys or store",
					quote.Name(c.request.Tool), quote.String(string(decoder.StackPointer())))
			}
		}
	}
	return nil
}

// A pathGuard knows the files of one policy. Names are compared without case,
// as some file systems do.
type pathGuard struct {
	policy *config.Policy
	bases  []string
	home   string
	// files has each one's name, both as given and with links resolved.
	files []string
}

func (e *Engine) pathGuard(policy *config.Policy) *pathGuard {
	if guard := e.guard.Load(); guard != nil && guard.policy == policy {
		return guard
	}
	guard := &pathGuard{policy: policy}
	guard.home, _ = os.UserHomeDir()
	for _, base := range e.options.PathBases {
		if base, err := filepath.Abs(base); err == nil {
			guard.bases = append(guard.bases, base)
		}
	}
	for _, file := range slices.Concat(policy.Files(), e.options.Protect) {
		if path, err := filepath.Abs(file); err == nil && file != "" {
			guard.files = append(guard.files, canon.Fold(path), canon.Fold(resolveLinks(path)))
		}
	}
	e.guard.Store(guard)
	return guard
}

// readings returns the absolute paths that a server might take text for.
func (g *pathGuard) readings(text string) (paths []string) {
	text, _, _ = strings.Cut(text, "\x00")
	text = strings.Trim(text, " \t\r\n\"'")
	if len(text) > len("file:") && strings.EqualFold(text[:len("file:")], "file:") {
		if uri, err := url.Parse(text); err == nil {
			text = uri.Path
		}
	}
	if len(text) > limit.PathBytes {
		// Padding such as "./././" must not hide a path.
		if text = filepath.Clean(text); len(text) > limit.PathBytes {
			return nil
		}
	}
	switch {
	case text == "":
	case filepath.IsAbs(text):
		paths = []string{text}
	case (text == "~" || strings.HasPrefix(text, "~/")) && g.home != "":
		paths = []string{g.home + text[1:]}
	default:
		for _, base := range g.bases {
			paths = append(paths, base+string(filepath.Separator)+text)
		}
	}
	return paths
}

// reaches reports whether path is a protected file, or inside a protected directory.
func (g *pathGuard) reaches(path string, onDisk bool) bool {
	inside := func(path string) bool {
		path = canon.Fold(path)
		return slices.ContainsFunc(g.files, func(file string) bool { return within(path, file) })
	}
	// A server may clean ".." away before it follows links, or after.
	clean := filepath.Clean(path)
	return inside(clean) || onDisk && (inside(resolveLinks(clean)) || clean != path && inside(resolveLinks(path)))
}

// encloses reports whether path is a directory above a protected file. The
// root, and a base such as ".", are too common in arguments to refuse.
func (g *pathGuard) encloses(path string) bool {
	path = filepath.Clean(path)
	if filepath.Dir(path) == path || slices.Contains(g.bases, path) {
		return false
	}
	path = canon.Fold(path)
	return slices.ContainsFunc(g.files, func(file string) bool { return within(file, path) })
}

func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || os.IsPathSeparator(rest[0]))
}

// resolveLinks follows the symbolic links in as much of path as exists.
func resolveLinks(path string) string {
	const mostLinks = 40 // where Linux gives up
	return followLinks(path, mostLinks)
}

func followLinks(path string, links int) string {
	volume := filepath.VolumeName(path)
	resolved := volume + string(filepath.Separator)
	segments := strings.Split(filepath.ToSlash(path[len(volume):]), "/")
	for i, segment := range segments {
		if segment == "" || segment == "." {
			continue
		}
		resolved = filepath.Join(resolved, segment)
		info, err := os.Lstat(resolved)
		if err != nil {
			return filepath.Join(append([]string{resolved}, segments[i+1:]...)...)
		}
		// A link to a file that does not exist yet can still be written through.
		if info.Mode()&fs.ModeSymlink != 0 && links > 0 {
			if target, err := os.Readlink(resolved); err == nil {
				if !filepath.IsAbs(target) {
					target = filepath.Dir(resolved) + string(filepath.Separator) + target
				}
				return followLinks(strings.Join(append([]string{target}, segments[i+1:]...), "/"), links-1)
			}
		}
	}
	return resolved
}
