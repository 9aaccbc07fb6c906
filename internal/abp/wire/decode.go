package wire

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxInteger is the edge of the window in which integers are exact as doubles.
const MaxInteger = 1<<53 - 1

// Decode reads one JSON value within limits, reporting faults in the order of section 3.
func Decode(data []byte, limits Limits) (any, error) {
	if len(data) > limits.Bytes {
		return nil, Ceiling("bytes").At()
	}
	if !utf8.Valid(data) {
		return nil, InvalidEncoding.At()
	}
	d := decoder{data: data, limits: limits}
	root, err := d.value(1)
	if err != nil {
		return nil, err
	}
	if d.skipSpace(); d.at < len(data) {
		return nil, d.deny(TrailingBytes)
	}
	return d.accept(root)
}

// DecodeCanonical is Decode for interchange bytes, which must already be canonical.
func DecodeCanonical(data []byte, limits Limits) (any, error) {
	v, err := Decode(data, limits)
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(appendCanonical(make([]byte, 0, len(data)), v), data) {
		return nil, NonCanonicalBytes.At()
	}
	return v, nil
}

type decoder struct {
	data   []byte
	at     int
	nodes  int
	limits Limits
}

// A lexeme is a number that has been scanned, and not yet judged.
type lexeme []byte

// value scans a value. The caller checks the delimiter after it, and only then accepts it.
func (d *decoder) value(depth int) (any, error) {
	switch first := d.peek(); {
	case first == '{':
		return d.object(depth)
	case first == '[':
		return d.array(depth)
	case first == '"':
		return d.string()
	case first == '-' || isDigit(first):
		return d.number()
	case d.take("true"):
		return true, nil
	case d.take("false"):
		return false, nil
	case d.take("null"):
		return nil, nil
	}
	return nil, d.deny(InvalidSyntax)
}

// accept counts a completed value, and checks its size.
func (d *decoder) accept(v any) (any, error) {
	if d.nodes++; d.nodes > d.limits.Nodes {
		return nil, d.deny(Ceiling("nodes"))
	}
	switch v := v.(type) {
	case string:
		if len(v) > d.limits.String {
			return nil, d.deny(Ceiling("string"))
		}
	case lexeme:
		if len(v) > d.limits.NumberLexeme {
			return nil, d.deny(Ceiling("number_lexeme"))
		}
		return d.convert(string(v))
	}
	return v, nil
}

func (d *decoder) convert(number string) (any, error) {
	float, err := strconv.ParseFloat(number, 64)
	switch {
	case strings.ContainsAny(number, ".eE"):
		if err != nil {
			return nil, d.deny(InvalidNumber)
		}
	case -MaxInteger <= float && float <= MaxInteger:
		return int64(float), nil
	case err != nil || string(appendFloat(nil, float)) != number:
		return nil, d.deny(NumberNotDoubleExpressible)
	}
	return float, nil
}

// open enters a container, and reports whether it closes at once.
func (d *decoder) open(depth int, closer string) (empty bool, err error) {
	d.at++
	if d.skipSpace(); d.at == len(d.data) {
		return false, d.deny(InvalidSyntax)
	}
	if depth > d.limits.Depth {
		return false, d.deny(Ceiling("depth"))
	}
	return d.take(closer), nil
}

// element scans a value and the delimiter after it.
func (d *decoder) element(depth int, closer string) (v any, last bool, err error) {
	if v, err = d.value(depth + 1); err != nil {
		return nil, false, err
	}
	d.skipSpace()
	if last = d.take(closer); !last && !d.take(",") {
		return nil, false, d.deny(InvalidSyntax)
	}
	return v, last, nil
}

func (d *decoder) array(depth int) (any, error) {
	array := Array{}
	done, err := d.open(depth, "]")
	for err == nil && !done {
		var item any
		if item, done, err = d.element(depth, "]"); err != nil {
			break
		}
		if len(array) == d.limits.Items {
			return nil, d.deny(Ceiling("items"))
		}
		item, err = d.accept(item)
		array = append(array, item)
	}
	return array, err
}

func (d *decoder) object(depth int) (any, error) {
	object, members := Object{}, 0
	done, err := d.open(depth, "}")
	for err == nil && !done {
		var name string
		var value any
		if name, err = d.name(); err != nil {
			break
		}
		if value, done, err = d.element(depth, "}"); err != nil {
			break
		}
		if members++; members > d.limits.Members {
			return nil, d.deny(Ceiling("members"))
		}
		if len(name) > d.limits.Key {
			return nil, d.deny(Ceiling("key"))
		}
		object[name], err = d.accept(value)
	}
	if err == nil && len(object) != members {
		return nil, d.deny(DuplicateMember)
	}
	return object, err
}

func (d *decoder) name() (string, error) {
	if d.peek() != '"' {
		return "", d.deny(InvalidSyntax)
	}
	name, err := d.string()
	if d.skipSpace(); err == nil && !d.take(":") {
		return "", d.deny(InvalidSyntax)
	}
	return name, err
}

func (d *decoder) string() (string, error) {
	start, escaped := d.at, false
	for d.at++; d.at < len(d.data) && d.data[d.at] >= ' '; d.at++ {
		switch d.data[d.at] {
		case '\\':
			escaped = true
			d.at++
		case '"':
			d.at++
			if !escaped {
				return string(d.data[start+1 : d.at-1]), nil
			}
			text, err := jsontext.AppendUnquote(nil, d.data[start:d.at])
			if err != nil {
				return "", d.deny(InvalidSyntax)
			}
			return string(text), nil
		}
	}
	return "", d.deny(InvalidSyntax)
}

func (d *decoder) number() (any, error) {
	start := d.at
	d.take("-")
	first := d.at
	wellFormed := d.digits() && (d.data[first] != '0' || d.at == first+1)
	if wellFormed && d.take(".") {
		wellFormed = d.digits()
	}
	if wellFormed && (d.take("e") || d.take("E")) {
		_ = d.take("+") || d.take("-")
		wellFormed = d.digits()
	}
	if !wellFormed {
		return nil, d.deny(InvalidNumber)
	}
	return lexeme(d.data[start:d.at]), nil
}

func (d *decoder) digits() bool {
	start := d.at
	for d.at < len(d.data) && isDigit(d.data[d.at]) {
		d.at++
	}
	return d.at > start
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func (d *decoder) skipSpace() {
	for d.at < len(d.data) && strings.IndexByte(" \t\r\n", d.data[d.at]) >= 0 {
		d.at++
	}
}

// peek returns the next byte after any space, or 0 at the end.
func (d *decoder) peek() byte {
	if d.skipSpace(); d.at == len(d.data) {
		return 0
	}
	return d.data[d.at]
}

func (d *decoder) take(token string) bool {
	end := d.at + len(token)
	if end > len(d.data) || string(d.data[d.at:end]) != token {
		return false
	}
	d.at = end
	return true
}

func (d *decoder) deny(code Code) error {
	read := d.data[:min(d.at, len(d.data))]
	line, column := bytes.Count(read, []byte("\n"))+1, len(read)-bytes.LastIndexByte(read, '\n')
	return code.At().Hintf("%s (line %d, column %d)", code.Meaning(), line, column)
}
