package payment

import (
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
)

// An Amount is an exact number of an asset's base units, such as cents. It is
// written as a decimal string, and read from a string or a plain JSON integer.
type Amount uint64

// MaxAmount is the largest Amount.
const MaxAmount Amount = math.MaxUint64

// ParseAmount reads decimal digits with no sign, separator, fraction, exponent
// or leading zero: other spellings mean different sums to different readers.
func ParseAmount(text string) (Amount, error) {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil || Amount(n).String() != text {
		return 0, fmt.Errorf("%.40q is not an amount: write whole base units in plain digits, up to %s", text, MaxAmount)
	}
	return Amount(n), nil
}

// Add returns a + b. If that overflows, it returns MaxAmount and false.
func (a Amount) Add(b Amount) (sum Amount, ok bool) {
	if b > MaxAmount-a {
		return MaxAmount, false
	}
	return a + b, true
}

// Sub returns a - b. If b is the larger, it returns 0 and false.
func (a Amount) Sub(b Amount) (rest Amount, ok bool) {
	if b > a {
		return 0, false
	}
	return a - b, true
}

// Fits reports whether a, on top of used, stays within most.
func (a Amount) Fits(used, most Amount) bool {
	sum, ok := used.Add(a)
	return ok && sum <= most
}

// quarters returns n quarters of a, rounded down, and at most MaxAmount.
func (a Amount) quarters(n uint64) Amount {
	high, low := bits.Mul64(uint64(a), n)
	if high >= 4 {
		return MaxAmount
	}
	quotient, _ := bits.Div64(high, low, 4)
	return Amount(quotient)
}

func (a Amount) String() string { return strconv.FormatUint(uint64(a), 10) }

// MarshalText returns String.
func (a Amount) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalJSON reads a string or a number that ParseAmount accepts.
func (a *Amount) UnmarshalJSON(data []byte) (err error) {
	text := string(data)
	if len(data) > 0 && data[0] == '"' {
		if err := json.Unmarshal(data, &text); err != nil {
			return err
		}
	}
	*a, err = ParseAmount(text)
	return err
}

// A Duration is a positive time.Duration, written like "90s" or "24h".
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText returns String.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads what time.ParseDuration reads.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed <= 0 {
		return fmt.Errorf("%.40q is not a positive duration such as 90s, 15m or 24h", text)
	}
	*d = Duration(parsed)
	return nil
}
