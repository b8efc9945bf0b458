// Package finding is the vocabulary that surveyors, the purge and the report share.
package finding

import "time"

// Class says what a surveyor takes something for. Each surveyor declares its own.
type Class string

// Action says what is planned for a finding, or what really happened to it.
type Action string

// A surveyor sets WouldDelete, Review, Kept, Blocked or Reported. The purge turns WouldDelete into the rest.
const (
	WouldDelete Action = "would_delete"
	// Review stays in an unattended run, and goes when a person applies the report.
	Review   Action = "review"
	Deleted  Action = "deleted"
	Kept     Action = "kept"
	Blocked  Action = "blocked"
	Failed   Action = "failed"
	Reported Action = "report"
	Locked   Action = "locked_retry_later"
)

// Finding is one row of a report: a file or folder, a verdict, and why.
type Finding struct {
	// Path is the exact key below the plan's root. A folder has no trailing slash.
	Path   string `json:"path"`
	Class  Class  `json:"class"`
	Action Action `json:"action"`
	// Reason is the evidence for the class, in a sentence.
	Reason string `json:"reason"`
	// BlockedBy says what keeps the data, and the flag or step that would change that.
	BlockedBy string `json:"blocked_by,omitempty"`

	Objects  int64     `json:"objects"`
	Bytes    int64     `json:"bytes"`
	Modified time.Time `json:"modified,omitzero"`

	// ID is the dataset id, recipe ID or table name.
	ID string `json:"id,omitempty"`
	// Group is the dataset type, or the bucket of a recipe's data root.
	Group   string `json:"group,omitempty"`
	AdminID string `json:"admin_id,omitempty"`
	// UploadID tells apart the multipart uploads of one key.
	UploadID string `json:"upload_id,omitempty"`
	// Fingerprint changes whenever the data does, so that a review never covers what came after it.
	Fingerprint string `json:"fingerprint,omitempty"`

	// DeletedObjects and DeletedBytes are what the purge saw go: only a part, where it failed.
	DeletedObjects int64 `json:"deleted_objects,omitempty"`
	DeletedBytes   int64 `json:"deleted_bytes,omitempty"`
	// HiddenBytes is the part of DeletedBytes that a versioned bucket still stores.
	HiddenBytes int64 `json:"hidden_bytes,omitempty"`
}

// Keep takes the finding off the list of things to delete.
func (f *Finding) Keep(action Action, why string) {
	f.Action, f.BlockedBy = action, why
}
