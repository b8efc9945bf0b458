// Package dataroot knows the files of an openplaces data root: their names, their Parquet footers and the data lock.
package dataroot

import (
	"path"
	"strings"
)

// ReceiptSuffix ends the name of every receipt.
const ReceiptSuffix = ".consumed.json"

const (
	geoSuffix        = "_geo"
	simplifiedSuffix = "_geo_simplified"
)

// Stem is a key without its extension.
func Stem(key string) string { return strings.TrimSuffix(key, path.Ext(key)) }

// GeoKey is where a table keeps its geometry.
func GeoKey(key string) string { return Stem(key) + geoSuffix + path.Ext(key) }

// SimplifiedKey is where a table keeps a simplified copy of its geometry.
func SimplifiedKey(key string) string { return Stem(key) + simplifiedSuffix + path.Ext(key) }

// ReceiptKey is where the receipt for a deleted file or folder lies.
func ReceiptKey(key string) string { return Stem(key) + ReceiptSuffix }

// MainKey returns the table that a geometry sidecar belongs to. Any other key is returned as it is.
func MainKey(key string) (main string, sidecar bool) {
	for _, suffix := range []string{geoSuffix + ".parquet", simplifiedSuffix + ".parquet"} {
		if stem, found := strings.CutSuffix(key, suffix); found {
			return stem + ".parquet", true
		}
	}
	return key, false
}
