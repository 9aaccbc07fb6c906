package engine

import (
	"bytes"
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit/remit/internal/config"
	"github.com/remit/remit/internal/limit"
	"github.com/remit/remit/internal/quote"
	"github.com/remit/remit/reason"
)

// sparesProtectedFiles keeps a tool from reading or rewriting the gate itself.
// Nothing marks an argument as a path, so every string is tried as one.
func (c *call) sparesProtectedFiles() error {
	guard := c.engine.pathGuard(c.policy)
	if len(guard.bases) == 0 && !bytes.ContainsAny(c.request.Args, `/\~%`) {
		return nil // no string can be read as an absolute path
	}
	// Listing a directory above the files is harmless. Moving it is not.
	mayWrite := c.seen.Listed == nil || !c.seen.Listed.ReadOnly
	var links disk
	at, found := findString(c.request.Args, func(text string, pathExpected bool) bool {
		// A lone word, such as "projects", is far more often a table or a label than a directory.
		mayMove := mayWrite && (pathExpected || strings.ContainsAny(text, `/\`))
		for _, path := range guard.readings(text) {
			// A server may follow no link, or clean ".." away before it does, or after.
			clean := filepath.Clean(path)
			if guard.forbids(clean, mayMove) || guard.forbids(links.resolve(clean), mayMove) ||
				clean != path && guard.forbids(links.resolve(path), mayMove) {
				return true
			}
		}
		return false
	})
	if found {
		return reason.ProtectedPath.Errorf("%s: the argument at %s reaches the gate's own policy, keys or store",
			quote.Name(c.request.Tool), quote.String(string(at)))
	}
	return nil
}

// findString returns the place of the first string in args that matches, be it
// a value or a nested name. pathExpected is set below a name that suggests a path.
func findString(args []byte, matches func(text string, pathExpected bool) bool) (at jsontext.Pointer, found bool) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(args))
	pathDepth := 0 // of the outermost such name, or 0
	for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
		depth := decoder.StackDepth()
		container, position := decoder.StackIndex(depth)
		isName := container == '{' && position%2 == 1
		if depth < pathDepth || depth == pathDepth && isName {
			pathDepth = 0
		}
		if token.Kind() != '"' {
			continue
		}
		text := token.String()
		if (!isName || depth > 1) && matches(text, pathDepth > 0) {
			return decoder.StackPointer(), true
		}
		if isName && pathDepth == 0 && suggestsPath(text) {
			pathDepth = depth
		}
	}
	return "", false
}

var pathWords = strings.Fields("path file dir folder source src dest dst target from root cwd location arg")

func suggestsPath(name string) bool {
	name = strings.ToLower(name)
	return name == "to" || slices.ContainsFunc(pathWords, func(word string) bool { return strings.Contains(name, word) })
}

// A pathGuard knows the files of one policy.
type pathGuard struct {
	policy *config.Policy
	bases  []string
	home   string
	// files are protected, and common are directories that are too common in
	// arguments to refuse. Both are folded, as given and with links resolved.
	files, common []string
}

func (e *Engine) pathGuard(policy *config.Policy) *pathGuard {
	if guard := e.guard.Load(); guard != nil && guard.policy == policy {
		return guard
	}
	guard := &pathGuard{policy: policy, files: spellings(slices.Concat(policy.Files(), e.options.Protect)...)}
	guard.home, _ = os.UserHomeDir()
	for _, base := range e.options.PathBases {
		if base, err := filepath.Abs(base); err == nil && !slices.Contains(guard.bases, base) {
			guard.bases = append(guard.bases, base)
		}
	}
	guard.common = spellings(guard.bases...)
	// What is above the home directory is not the user's to move, and "/users" is more likely a web route.
	for dir := guard.home; filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		guard.common = append(guard.common, spellings(filepath.Dir(dir))...)
	}
	e.guard.Store(guard)
	return guard
}

func spellings(paths ...string) (folded []string) {
	var links disk
	for _, path := range paths {
		if absolute, err := filepath.Abs(path); err == nil && path != "" {
			folded = append(folded, foldName(absolute), foldName(links.resolve(absolute)))
		}
	}
	return slices.Compact(folded)
}

// readings returns the absolute paths that a server might take text for.
func (g *pathGuard) readings(text string) (paths []string) {
	text, _, _ = strings.Cut(text, "\x00")
	text = strings.Trim(text, " \t\r\n\"'")
	if len(text) > len("file:") && strings.EqualFold(text[:len("file:")], "file:") {
		if uri, err := url.Parse(text); err == nil {
			relative, _ := url.PathUnescape(uri.Opaque) // as in SQLite's "file:remit.db"
			text = cmp.Or(uri.Path, relative)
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

// forbids reports whether a clean path is a protected file or inside a protected
// directory, or, if it may be moved, a directory above one.
func (g *pathGuard) forbids(path string, mayMove bool) bool {
	path = foldName(path)
	mayMove = mayMove && filepath.Dir(path) != path && !slices.Contains(g.common, path)
	return slices.ContainsFunc(g.files, func(file string) bool { return within(path, file) || mayMove && within(file, path) })
}

func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || os.IsPathSeparator(rest[0]))
}
