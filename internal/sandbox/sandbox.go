// Package sandbox provides the in-memory S3 and GRQ servers and the sample data that `scrubber demo` runs on.
// Tests use them too, through internal/testenv. The servers listen on loopback only.
//
// The S3 server is in s3*.go, and the GRQ server in grq*.go. The sample data is in archive.go (a HySDS archive),
// recipes.go and parquet.go (an openplaces project), and the package sampletable (an Iceberg table).
package sandbox

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"time"
)

// The credentials and region to use with the sandbox. The servers do not check signatures.
const (
	AccessKey = "sandbox"
	SecretKey = "sandbox-secret"
	Region    = "us-east-1"
)

// Server is an HTTP server that listens on a free loopback port.
type Server struct {
	// URL has no trailing slash.
	URL  string
	http *http.Server
}

// Serve starts serving handler.
func Serve(handler http.Handler) (*Server, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, fmt.Errorf("start the sandbox: %w", err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	return &Server{URL: "http://" + listener.Addr().String(), http: server}, nil
}

// Close stops the server without waiting for requests.
func (s *Server) Close() { _ = s.http.Close() }

// fields is a JSON object in a reply.
type fields = map[string]any

func writeJSON(w http.ResponseWriter, status int, reply any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply)
}
