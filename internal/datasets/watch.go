package datasets

import (
	"context"
	"fmt"

	"scrubber/internal/finding"
)

// LookAgain implements purge.Watcher. S3 has no transactions, so a publisher can start between the confirmation and the delete.
func (s *Surveyor) LookAgain(ctx context.Context, group []*finding.Finding) ([]string, error) {
	look, err := s.lookAfresh(ctx, group)
	if err != nil {
		return nil, err
	}
	alarms := make([]string, len(group))
	for i, f := range group {
		switch l := look.datasets[f.Path]; {
		case look.catalog.backs(l.dataset) != unbacked || l.newest != 0 && !s.old(l.newest):
			alarms[i] = "PUBLISHED WHILE IT WAS BEING DELETED, so it may lack files: publish it again, or on a versioned bucket run scrubber restore. The journal lists the deleted keys"
		case f.Action == finding.Deleted && l.objects > 0:
			alarms[i] = fmt.Sprintf("%s is still there after the delete: the store's listings or its replies are wrong", l.members[0].Key)
		}
	}
	return alarms, nil
}
