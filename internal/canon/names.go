package canon

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// CheckNames refuses an object whose own member names a lenient reader could
// confuse: two that differ only by case, or one that holds NUL, where C stops.
func CheckNames(object []byte) error {
	if hasPlainNames(object) {
		return nil
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(object))
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return errors.New("not a JSON object")
	}
	seen := map[string]string{}
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		if strings.ContainsRune(name, 0) {
			return fmt.Errorf("the name %.64q holds a NUL", name)
		}
		folded := Fold(name)
		if other, ok := seen[folded]; ok {
			return fmt.Errorf("the names %.64q and %.64q differ only by case", other, name)
		}
		seen[folded] = name
		if err := decoder.SkipValue(); err != nil {
			return err
		}
	}
	return nil
}

// Fold maps names that some reader treats as equal to one lower-case form.
// That includes the long s, the Kelvin sign and the Turkish i's.
func Fold(name string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, name)
}
