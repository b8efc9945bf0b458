//go:build !services

package testenv

// Real reports whether the tests run on real MinIO and OpenSearch.
const Real = false
