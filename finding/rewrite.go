package finding

// The actions of a row that stands for an Iceberg commit, which deletes nothing.
const (
	WouldRewrite Action = "would_rewrite"
	Rewritten    Action = "rewritten"
)
