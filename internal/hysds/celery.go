package hysds

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"scrubber/internal/textfile"
)

// CeleryConfig is a worker's celeryconfig.py, read and never executed.
// The file holds passwords, so no error quotes it.
type CeleryConfig struct {
	path       string
	statements []pythonStatement
}

type pythonStatement struct {
	line     int
	indented bool
	tokens   []string
}

// ReadCeleryConfig takes a missing file for an empty one.
func ReadCeleryConfig(path string) (CeleryConfig, error) {
	text, err := textfile.Read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return CeleryConfig{}, err
	}
	return CeleryConfig{path, splitPython(string(text))}, nil
}

var pythonToken = regexp.MustCompile(`(?s)#[^\n]*|\\\n|[ \t]+` +
	`|"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*'|\w+|[=!<>]=|.`)

// splitPython cuts source code into statements, without comments and spacing.
func splitPython(source string) (statements []pythonStatement) {
	line, depth := 1, 0
	var current pythonStatement
	for _, token := range pythonToken.FindAllString(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(source)+"\n", -1) {
		switch {
		case depth <= 0 && (token == "\n" || token == ";"):
			if len(current.tokens) > 0 {
				statements = append(statements, current)
			}
			// What follows a semicolon may belong to a one-line "if".
			current = pythonStatement{indented: token == ";"}
		case token[0] == ' ' || token[0] == '\t':
			current.indented = current.indented || len(current.tokens) == 0
		case token[0] == '#' || token == "\n" || token == "\\\n":
		default:
			if len(current.tokens) == 0 {
				current.line = line
			}
			current.tokens = append(current.tokens, token)
			switch token {
			case "(", "[", "{":
				depth++
			case ")", "]", "}":
				depth--
			}
		}
		line += strings.Count(token, "\n")
	}
	if len(current.tokens) > 0 {
		statements = append(statements, current)
	}
	return statements
}

// Values returns a setting that is a string, a list of strings, True or False. An absent one, or None, has no values.
// One that only running the file would tell is an error.
func (c CeleryConfig) Values(name string) ([]string, error) {
	for _, statement := range slices.Backward(c.statements) {
		if !statement.mayChange(name) {
			continue
		}
		if !statement.indented && len(statement.tokens) > 2 && statement.tokens[0] == name && statement.tokens[1] == "=" {
			if values, ok := pythonLiteral(statement.tokens[2:]); ok {
				return values, nil
			}
		}
		return nil, fmt.Errorf("%s, line %d: %s is not a plain value, and the file is never executed", c.path, statement.line, name)
	}
	return nil, nil
}

// mayChange reports whether name comes before an equals sign, is imported, or has a method called on it.
func (s pythonStatement) mayChange(name string) bool {
	at := slices.Index(s.tokens, name)
	return at >= 0 && (at == 0 || slices.Contains(s.tokens[at:], "=") || slices.Contains(s.tokens[:at], "import"))
}

func pythonLiteral(tokens []string) (values []string, ok bool) {
	if len(tokens) == 1 {
		switch tokens[0] {
		case "None":
			return nil, true
		case "True", "False":
			return []string{strings.ToLower(tokens[0])}, true
		}
	} else if brackets := tokens[0] + tokens[len(tokens)-1]; brackets == "[]" || brackets == "()" {
		tokens = tokens[1 : len(tokens)-1]
	}
	continued := false
	for _, token := range tokens {
		switch {
		case token == ",":
			continued = false
		case len(token) < 2 || token[0] != '"' && token[0] != '\'' || strings.Contains(token, `\`) || strings.Contains(token, "{{"):
			return nil, false
		case continued:
			values[len(values)-1] += unquotePython(token)
		default:
			values, continued = append(values, unquotePython(token)), true
		}
	}
	return slices.DeleteFunc(values, func(value string) bool { return value == "" }), true
}

func unquotePython(token string) string {
	if len(token) >= 6 && token[0] == token[1] {
		return token[3 : len(token)-3]
	}
	return token[1 : len(token)-1]
}
