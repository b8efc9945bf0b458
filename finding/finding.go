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
	// PutBack is what an earlier purge removed without proof, and this one brought back since it is wanted after all.
	PutBack Action = "put_back"
	Locked  Action = "locked_retry_later"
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
	// Needs are the flags, each as --name=value, with which apply removes a blocked row. It is empty if no flag does.
	Needs []string `json:"needs,omitempty"`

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
	// Resumes is set on what a stopped purge has left of a finding.
	Resumes PartialDelete `json:"-"`
	// IsDataset says that the limits on the number and share of datasets count it.
	IsDataset bool `json:"is_dataset,omitempty"`
	// ArchiveClass is GLACIER or DEEP_ARCHIVE if one of its objects has that storage class, and so cannot be copied.
	ArchiveClass string `json:"archive_class,omitempty"`

	// DeletedObjects and DeletedBytes are what the purge saw go: only a part, where it failed.
	DeletedObjects int64 `json:"deleted_objects,omitempty"`
	DeletedBytes   int64 `json:"deleted_bytes,omitempty"`
	// HiddenBytes is the part of DeletedBytes that the trash or a versioned bucket still stores.
	HiddenBytes int64 `json:"hidden_bytes,omitempty"`
}

// PartialDelete is the whole of which a finding is the rest.
type PartialDelete struct {
	Fingerprint string
	// Journals are those of the purges that removed the other parts.
	Journals []string
}

// Keep takes the finding off the list of things to delete.
func (f *Finding) Keep(action Action, why string) {
	f.Action, f.BlockedBy = action, why
}

// Removable reports whether a run, or apply with the right flags, would remove the finding.
func (f *Finding) Removable() bool {
	return f.Action == WouldDelete || f.Action == Review || f.Action == Blocked && len(f.Needs) > 0
}
