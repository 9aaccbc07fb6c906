package wire

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Canonical returns the RFC 8785 form of a JSON value.
func Canonical(v any) []byte { return appendCanonical(nil, v) }

// Encode is Canonical for a producer: it refuses what a decoder with the same limits would.
func Encode(v any, limits Limits) ([]byte, error) {
	data := Canonical(v)
	if _, err := Decode(data, limits); err != nil {
		return nil, err
	}
	return data, nil
}

// Equal compares numbers by value, and objects without regard to order.
func Equal(a, b any) bool { return bytes.Equal(Canonical(a), Canonical(b)) }

func appendCanonical(out []byte, v any) []byte {
	switch v := v.(type) {
	case nil:
		return append(out, "null"...)
	case bool:
		return strconv.AppendBool(out, v)
	case int:
		return strconv.AppendInt(out, int64(v), 10)
	case int64:
		return strconv.AppendInt(out, v, 10)
	case float64:
		return appendFloat(out, v)
	case string:
		// Invalid UTF-8, which no decoded string holds, becomes U+FFFD.
		out, _ = jsontext.AppendQuote(out, v)
		return out
	case Array:
		out = append(out, '[')
		for i, item := range v {
			out = appendCanonical(appendComma(out, i), item)
		}
		return append(out, ']')
	case Object:
		out = append(out, '{')
		for i, name := range slices.SortedFunc(maps.Keys(v), compareUTF16) {
			out = append(appendCanonical(appendComma(out, i), name), ':')
			out = appendCanonical(out, v[name])
		}
		return append(out, '}')
	}
	panic(fmt.Sprintf("wire: a %T is not a JSON value", v))
}

func appendComma(out []byte, index int) []byte {
	if index == 0 {
		return out
	}
	return append(out, ',')
}

func appendFloat(out []byte, float float64) []byte {
	if float == 0 {
		return append(out, '0') // also for -0
	}
	return append(out, jsontext.Float(float).String()...)
}

// compareUTF16 orders strings by their UTF-16 code units.
func compareUTF16(a, b string) int {
	for a != "" && b != "" {
		x, xSize := utf8.DecodeRuneInString(a)
		y, ySize := utf8.DecodeRuneInString(b)
		if x != y {
			return cmp.Compare(utf16Rank(x), utf16Rank(y))
		}
		a, b = a[xSize:], b[ySize:]
	}
	return cmp.Compare(len(a), len(b))
}

// utf16Rank puts the code points above the surrogates after those written with surrogates.
func utf16Rank(r rune) rune {
	if 0xE000 <= r && r <= 0xFFFF {
		return r + utf8.MaxRune
	}
	return r
}
