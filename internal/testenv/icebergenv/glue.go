package icebergenv

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"scrubber/internal/testenv"
)

type glueRequest struct {
	DatabaseName, Name, NextToken string
	VersionID                     string `json:"VersionId"`
	TableInput                    struct {
		Name       string
		Parameters map[string]string
	}
}

// ServeGlue serves the catalog by Glue's JSON protocol and returns the URL, for AWS_ENDPOINT_URL_GLUE.
// Every database also holds a table that is not Iceberg's.
func (w *Warehouse) ServeGlue() string {
	return testenv.Serve(w.t, http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		var request glueRequest
		answer, failure := object{}, "InvalidInputException"
		if !strings.Contains(in.Header.Get("Authorization"), "/glue/aws4_request") {
			failure = "AccessDeniedException"
		} else if json.NewDecoder(in.Body).Decode(&request) == nil {
			answer, failure = w.answerGlue(strings.TrimPrefix(in.Header.Get("X-Amz-Target"), "AWSGlue."), request)
		}
		out.Header().Set("Content-Type", "application/x-amz-json-1.1")
		if failure != "" {
			out.WriteHeader(http.StatusBadRequest)
			answer = object{"__type": failure, "Message": failure}
		}
		_ = json.NewEncoder(out).Encode(answer)
	}))
}

func (w *Warehouse) answerGlue(operation string, request glueRequest) (answer object, failure string) {
	database := strings.ToLower(request.DatabaseName)
	name := strings.ToLower(request.Name + request.TableInput.Name)
	exists := w.Pointer(database+"."+name) != ""
	switch {
	case operation == "GetDatabases":
		var databases []object
		for _, namespace := range w.namespaces() {
			databases = append(databases, object{"Name": namespace})
		}
		return object{"DatabaseList": databases}, ""
	case operation == "GetTables" && slices.Contains(w.namespaces(), database):
		listed, next := pageOf(w.tablesIn(database), request.NextToken)
		page := []object{{"Name": "plain_hive", "DatabaseName": database, "TableType": "EXTERNAL_TABLE"}}
		if listed != "" {
			page = append(page, w.glueTable(database, listed))
		}
		return object{"TableList": page, "NextToken": next}, ""
	case !exists:
		return nil, "EntityNotFoundException"
	case operation == "GetTable":
		return object{"Table": w.glueTable(database, name)}, ""
	case operation == "UpdateTable" && w.swap(request.VersionID, request.TableInput.Parameters["metadata_location"]):
		return object{}, ""
	case operation == "UpdateTable":
		return nil, "ConcurrentModificationException"
	case operation == "DeleteTable":
		w.Unregister(database + "." + name)
		return object{}, ""
	}
	return nil, "UnknownOperationException"
}

// glueTable uses the metadata file as the version's ID, which clients take as opaque.
func (w *Warehouse) glueTable(database, name string) object {
	file := w.Pointer(database + "." + name)
	return object{
		"Name": name, "DatabaseName": database, "TableType": "EXTERNAL_TABLE", "VersionId": file,
		"Parameters": object{"table_type": "ICEBERG", "metadata_location": file},
	}
}
