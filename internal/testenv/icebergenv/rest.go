package icebergenv

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"scrubber/internal/testenv"
)

// What the REST catalog accepts: the token itself, or the client's credential in exchange for it.
const (
	Token        = "rest-token-5f2a"
	ClientID     = "maintenance"
	ClientSecret = "client/secret+9c1e"
)

// ServeREST serves the catalog by the Iceberg REST protocol and returns its URL.
// It is as awkward as the protocol allows: a path prefix, one table to a page, and only the snapshots that a ref points at.
func (w *Warehouse) ServeREST() string {
	const tables, views = "/v1/main/namespaces/{namespace}/tables", "/v1/main/namespaces/{namespace}/views"
	routes := http.NewServeMux()
	routes.HandleFunc("GET /v1/config", func(out http.ResponseWriter, _ *http.Request) {
		reply(out, http.StatusOK, object{
			"defaults": object{"view-endpoints-supported": "true"}, "overrides": object{"prefix": "main", "snapshot-loading-mode": "refs"},
		})
	})
	routes.HandleFunc("GET /v1/main/namespaces", w.restNamespaces)
	routes.HandleFunc("GET "+tables, w.restNames(w.tablesIn))
	routes.HandleFunc("GET "+views, w.restNames(w.viewsIn))
	routes.HandleFunc("GET "+views+"/{table}", w.withTable(func(out http.ResponseWriter, _ *http.Request, name string) {
		reply(out, http.StatusOK, object{"metadata-location": w.Pointer(name), "metadata": json.RawMessage(w.Get(w.Pointer(name)))})
	}))
	routes.HandleFunc("GET "+tables+"/{table}", w.withTable(w.restLoad))
	routes.HandleFunc("POST "+tables+"/{table}", w.withTable(w.restCommit))
	routes.HandleFunc("DELETE "+tables+"/{table}", w.withTable(func(out http.ResponseWriter, in *http.Request, name string) {
		assert.NotEqual(w.t, "true", strings.ToLower(in.URL.Query().Get("purgeRequested")), "the server must not be asked to delete files")
		w.Unregister(name)
		out.WriteHeader(http.StatusNoContent)
	}))
	return testenv.Serve(w.t, http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		switch {
		case in.URL.Path == "/v1/oauth/tokens":
			exchangeCredential(out, in)
		case in.Header.Get("Authorization") != "Bearer "+Token:
			restError(out, http.StatusUnauthorized, "NotAuthorizedException", "not accepted: "+in.Header.Get("Authorization"))
		default:
			routes.ServeHTTP(out, in)
		}
	}))
}

type object = map[string]any

func reply(out http.ResponseWriter, status int, body object) {
	out.Header().Set("Content-Type", "application/json")
	out.WriteHeader(status)
	_ = json.NewEncoder(out).Encode(body)
}

func restError(out http.ResponseWriter, status int, kind, message string) {
	reply(out, status, object{"error": object{"message": message, "type": kind, "code": status}})
}

func exchangeCredential(out http.ResponseWriter, in *http.Request) {
	if in.PostFormValue("grant_type") != "client_credentials" || in.PostFormValue("client_id") != ClientID || in.PostFormValue("client_secret") != ClientSecret {
		reply(out, http.StatusUnauthorized, object{"error": "invalid_client", "error_description": "not accepted: " + in.PostFormValue("client_secret")})
		return
	}
	reply(out, http.StatusOK, object{"access_token": Token, "token_type": "bearer", "expires_in": 3600})
}

func dotted(namespace string) string { return strings.ReplaceAll(namespace, "\x1f", ".") }

func (w *Warehouse) restNamespaces(out http.ResponseWriter, in *http.Request) {
	parent := strings.FieldsFunc(in.URL.Query().Get("parent"), func(r rune) bool { return r == '\x1f' })
	children := [][]string{}
	for _, namespace := range w.namespaces() {
		if levels := strings.Split(namespace, "."); len(levels) > len(parent) && slices.Equal(levels[:len(parent)], parent) {
			children = append(children, levels[:len(parent)+1])
		}
	}
	reply(out, http.StatusOK, object{"namespaces": slices.CompactFunc(children, slices.Equal)})
}

func (w *Warehouse) restNames(namesIn func(namespace string) []string) http.HandlerFunc {
	return func(out http.ResponseWriter, in *http.Request) {
		namespace := dotted(in.PathValue("namespace"))
		if !slices.Contains(w.namespaces(), namespace) {
			restError(out, http.StatusNotFound, "NoSuchNamespaceException", "Namespace does not exist: "+namespace)
			return
		}
		name, next := pageOf(namesIn(namespace), in.URL.Query().Get("pageToken"))
		page := object{"identifiers": []object{}, "next-page-token": next}
		if name != "" {
			page["identifiers"] = []object{{"namespace": strings.Split(namespace, "."), "name": name}}
		}
		reply(out, http.StatusOK, page)
	}
}

func pageOf(names []string, token string) (name string, next *string) {
	at, _ := strconv.Atoi(token)
	if at >= len(names) {
		return "", nil
	}
	if at+1 < len(names) {
		next = new(strconv.Itoa(at + 1))
	}
	return names[at], next
}

func (w *Warehouse) withTable(handle func(http.ResponseWriter, *http.Request, string)) http.HandlerFunc {
	return func(out http.ResponseWriter, in *http.Request) {
		name := dotted(in.PathValue("namespace")) + "." + in.PathValue("table")
		if w.Pointer(name) == "" {
			restError(out, http.StatusNotFound, "NoSuchTableException", "Table does not exist: "+name)
			return
		}
		handle(out, in, name)
	}
}

func (w *Warehouse) restLoad(out http.ResponseWriter, in *http.Request, name string) {
	file := w.Pointer(name)
	var fields map[string]json.RawMessage
	body := w.Get(file)
	metadata, err := table.ParseMetadataString(body)
	if err != nil || json.Unmarshal([]byte(body), &fields) != nil {
		restError(out, http.StatusInternalServerError, "RuntimeIOException", "Failed to read file: "+file)
		return
	}
	if in.URL.Query().Get("snapshots") == "refs" {
		refs := slices.Collect(maps.Values(maps.Collect(metadata.Refs())))
		fields["snapshots"], _ = json.Marshal(slices.DeleteFunc(metadata.Snapshots(), func(snapshot table.Snapshot) bool {
			return !slices.ContainsFunc(refs, func(ref table.SnapshotRef) bool { return ref.SnapshotID == snapshot.SnapshotID })
		}))
	}
	reply(out, http.StatusOK, object{"metadata-location": file, "metadata": fields, "config": object{}})
}

func (w *Warehouse) restCommit(out http.ResponseWriter, in *http.Request, name string) {
	var request struct {
		Requirements table.Requirements `json:"requirements"`
		Updates      table.Updates      `json:"updates"`
	}
	if err := json.NewDecoder(in.Body).Decode(&request); err != nil {
		restError(out, http.StatusBadRequest, "BadRequestException", err.Error())
		return
	}
	file, current := w.Pointer(name), w.Current(name)
	for _, requirement := range request.Requirements {
		if err := requirement.Validate(current); err != nil {
			restError(out, http.StatusConflict, "CommitFailedException", err.Error())
			return
		}
	}
	next, err := table.UpdateTableMetadata(current, request.Updates, file)
	if err != nil {
		restError(out, http.StatusBadRequest, "ValidationException", err.Error())
		return
	}
	number, _ := strconv.Atoi(path.Base(file)[:5])
	nextFile := fmt.Sprintf("%s/metadata/%05d-%s.metadata.json", next.Location(), number+1, uuid.New())
	body, _ := json.Marshal(next)
	w.Put(nextFile, string(body), 0)
	if !w.swap(file, nextFile) {
		restError(out, http.StatusConflict, "CommitFailedException", "the table changed")
		return
	}
	reply(out, http.StatusOK, object{"metadata-location": nextFile, "metadata": next})
}
