package config

import "github.com/spf13/pflag"

// SubmitFlags is the group of settings for sending the job to Mozart.
const SubmitFlags = "submit"

// Submit says which installed job to run, and where.
type Submit struct {
	JobType  string
	Queue    string
	Priority int
	Tags     []string
	Shards   int
}

func (s *Submit) define(flags *pflag.FlagSet) {
	flags.StringVar(&s.JobType, "job-type", "", "the installed job's `name`, such as job-scrubber:v1.0.0")
	flags.StringVar(&s.Queue, "queue", "system-jobs-queue", "`name` of the queue to run the job on")
	flags.IntVar(&s.Priority, "priority", 0, "the job's priority, a `number` from 0 to 9")
	flags.StringSliceVar(&s.Tags, "tag", []string{"scrubber"}, "`tag` to find the job by in Figaro; may be repeated")
	flags.IntVar(&s.Shards, "shards", 1, "split the bucket's keys over this `number` of jobs; needs --grq-url")
	mark(flags, perRun, "job-type", "queue", "priority", "tag", "shards")
}
