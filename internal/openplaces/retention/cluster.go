package retention

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"os/user"
	"time"

	"scrubber/finding"
)

const queueTimeout = 30 * time.Second

// guardCluster refuses the purge if the user has jobs on the cluster, which may be reading the files.
func (s *Survey) guardCluster(ctx context.Context) {
	if len(s.Plan.With(finding.WouldDelete)) == 0 {
		return
	}
	if refusal := clusterRefusal(ctx); refusal != "" {
		s.Plan.Refusals = append(s.Plan.Refusals, refusal)
	}
}

// clusterRefusal returns why the cluster queue forbids deleting, or "". If qstat is not installed, there is no cluster.
func clusterRefusal(ctx context.Context) string {
	qstat, err := exec.LookPath("qstat")
	if errors.Is(err, exec.ErrNotFound) {
		return ""
	}
	var jobs []byte
	if err == nil {
		jobs, err = listJobs(ctx, qstat)
	}
	switch {
	case len(bytes.TrimSpace(jobs)) > 0:
		return "the cluster queue has pending or running jobs of yours, which may read these files: " +
			"wait for them, or pass --force"
	case err != nil:
		return fmt.Sprintf("the cluster queue could not be checked (qstat: %v): try again, or pass --force", err)
	}
	return ""
}

func listJobs(ctx context.Context, qstat string) ([]byte, error) {
	currentUser, err := user.Current()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, qstat, "-u", currentUser.Username)
	command.WaitDelay = time.Second
	return command.Output()
}
