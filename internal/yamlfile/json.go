package yamlfile

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/remit/remit/internal/limit"
)

// fromJSON takes text that is JSON already, where no value is ambiguous.
func (f *File) fromJSON(text []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	line, counted := 1, int64(0)
	for {
		_, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			f.JSON = text
			return f.JSON.Compact()
		}
		offset := decoder.InputOffset()
		syntax, duplicate := errors.AsType[*jsontext.SyntacticError](err)
		if duplicate {
			offset = max(offset, syntax.ByteOffset)
		}
		line += bytes.Count(text[counted:offset], []byte("\n"))
		counted = offset
		switch {
		case duplicate:
			return f.duplicate(line, syntax.JSONPointer)
		case err != nil:
			return f.errorAt(line, "%w", err)
		case decoder.StackDepth() > limit.JSONDepth:
			return f.tooDeep(line)
		}
		if pointer := decoder.StackPointer(); f.lines[pointer] == 0 && len(pointer) <= longestLocated {
			f.lines[pointer] = line
		}
	}
}

// longestLocated keeps the table of lines linear in the file's size. A value
// with a longer pointer is reported at its ancestor's line.
const longestLocated = 512

func (f *File) duplicate(line int, pointer jsontext.Pointer) error {
	return f.errorAt(line, "duplicate key %q, first given on line %d; keep one of them", pointer.LastToken(), f.lines[pointer])
}

func (f *File) tooDeep(line int) error {
	return f.errorAt(line, "values are nested deeper than %d levels", limit.JSONDepth)
}
