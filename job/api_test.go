package job_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Another module cannot import internal packages, so it could not name a type that an exported declaration took from one.
func TestPublicPackagesExportNoInternalType(t *testing.T) {
	for _, folder := range []string{"config", "finding", "grq", "job", "report", "s3scan", "s3scan/inventory"} {
		names, err := filepath.Glob(filepath.Join("..", folder, "*.go"))
		require.NoError(t, err)
		require.NotEmpty(t, names, folder)
		for _, name := range names {
			if !strings.HasSuffix(name, "_test.go") {
				assert.Empty(t, exportedInternalTypes(t, name), name)
			}
		}
	}
}

func exportedInternalTypes(t *testing.T, name string) []string {
	file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
	require.NoError(t, err)
	internal := map[string]bool{}
	for _, spec := range file.Imports {
		importPath, err := strconv.Unquote(spec.Path.Value)
		require.NoError(t, err)
		internal[path.Base(importPath)] = strings.Contains(importPath, "/internal/")
	}
	ast.FileExports(file)

	var found []string
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			return node.Recv == nil || ast.IsExported(receiverName(node.Recv.List[0].Type))
		case *ast.BlockStmt:
			return false
		case *ast.SelectorExpr:
			if qualifier, ok := node.X.(*ast.Ident); ok && internal[qualifier.Name] {
				found = append(found, qualifier.Name+"."+node.Sel.Name)
			}
		}
		return true
	})
	return found
}

func receiverName(receiver ast.Expr) string {
	return strings.TrimPrefix(types.ExprString(receiver), "*")
}
