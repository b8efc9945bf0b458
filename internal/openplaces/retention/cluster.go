package retention

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"os/user"
	"time"
)

const queueTimeout = 30 * time.Second

// clusterBusy says why the user's cluster jobs forbid deleting, or "". Without qstat there is no cluster.
func clusterBusy(ctx context.Context) string {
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
		return "the cluster queue has pending or running jobs of yours, which may read these files: wait for them, or pass --force"
	case err != nil:
		return fmt.Sprintf("the cluster queue could not be checked (qstat: %v): try again, or pass --force", err)
	}
	return ""
}

func listJobs(ctx context.Context, qstat string) ([]byte, error) {
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, qstat, "-u", me.Username)
	command.WaitDelay = time.Second
	return command.Output()
}
