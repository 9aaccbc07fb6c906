package adapter

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"unicode"
)

// Command splits a command line into a program, which must exist, and its
// arguments. Single or double quotes keep a word together. Nothing is expanded
// and a backslash is an ordinary character, so Windows paths need no escaping.
func Command(line string) ([]string, error) {
	words, err := split(line)
	if err != nil {
		return nil, err
	}
	if len(words) == 0 {
		return nil, errors.New("name the adapter's command, as in exec:./adapter")
	}
	_, err = exec.LookPath(words[0])
	return words, err
}

func split(line string) (words []string, err error) {
	var word strings.Builder
	var quote rune
	inWord := false
	for _, r := range line + " " {
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote, inWord = r, true
		case quote != 0 || !unicode.IsSpace(r):
			word.WriteRune(r)
			inWord = true
		case inWord:
			words, inWord = append(words, word.String()), false
			word.Reset()
		}
	}
	if quote != 0 {
		return nil, fmt.Errorf("the command has a %c that is not closed", quote)
	}
	return words, nil
}
