// Package sandbox holds in-process stand-ins for S3 and for HySDS's services, for the demo and for quick tests.
// They listen on loopback only and keep everything in memory.
package sandbox

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"time"
)

// The credentials and region to use with the sandbox. It checks no signature.
const (
	AccessKey = "sandbox"
	SecretKey = "sandbox-secret"
	Region    = "us-east-1"
)

// Server is a handler that listens on a free loopback port.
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

// Close stops the server at once.
func (s *Server) Close() { _ = s.http.Close() }

// fields is a JSON object of a reply.
type fields = map[string]any

func writeJSON(w http.ResponseWriter, status int, reply any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply)
}
