package datasets_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"scrubber/grq"
	"scrubber/internal/datasets"
	"scrubber/internal/hysds"
)

func TestSurvey_Classes(t *testing.T) {
	runSurveyCases(t, []surveyCase{
		{
			name:   "backed",
			setup:  func(s *site) { s.publish(old, target) },
			backed: 1,
		},
		{
			name: "backed, with a publish context left in it",
			setup: func(s *site) {
				s.publish(old, target)
				s.put(old, target+publishContext)
			},
			backed: 1,
		},
		{
			name: "backed, and locked by a job that publishes it again",
			setup: func(s *site) {
				s.publish(old, target)
				s.put(recent, target+lock)
			},
			backed: 1,
		},
		{
			name: "damaged",
			setup: func(s *site) {
				s.publish(old, target)
				s.put(old, target+"/data.h5"+lock)
			},
			want:      verdicts{target: "damaged kept"},
			reason:    "its upload never finished",
			blockedBy: "a document backs it: check its files",
		},
		{
			name: "damaged, and backed only by another dataset's document",
			setup: func(s *site) {
				s.abandon(old, target)
				s.index(grq.Document{ID: "other", Products: []string{urlOf(target)}})
			},
			want:      verdicts{target: "damaged kept"},
			blockedBy: "another dataset's document backs it",
		},
		{
			name: "damaged, and backed only from above",
			setup: func(s *site) {
				s.abandon(old, target)
				s.index(grq.Document{ID: "other", URLs: []string{urlOf("datasets/slc")}})
			},
			want:   verdicts{target: "damaged kept"},
			reason: "names a folder above it",
		},
		{
			name:      "in flight",
			setup:     func(s *site) { s.abandon(recent, target) },
			want:      verdicts{target: "in-flight kept"},
			reason:    "last written 2024-03-20 11:00:00 UTC",
			blockedBy: "--min-age",
		},
		{
			name:   "abandoned",
			setup:  func(s *site) { s.abandon(old, target) },
			want:   verdicts{target: "abandoned would_delete"},
			reason: "no GRQ document, and an Osaka lock from 2024-03-10 12:00:00 UTC",
		},
		{
			name:      "unindexed",
			setup:     func(s *site) { s.upload(old, target) },
			want:      verdicts{target: "unindexed review"},
			reason:    "nothing was written since 2024-03-10",
			blockedBy: "scrubber apply",
		},
		{
			name:  "a stale upload is not also an orphan",
			setup: func(s *site) { s.startUpload(old, target+"/big.h5") },
			want:  verdicts{target + "/big.h5": "stale-upload would_delete"},
		},
		{
			name: "a stale upload into a backed dataset leaves the dataset alone",
			setup: func(s *site) {
				s.publish(old, target)
				s.startUpload(old, target+"/data.h5")
			},
			want:   verdicts{target + "/data.h5": "stale-upload would_delete"},
			backed: 1,
		},
		{
			name:   "missing",
			setup:  func(s *site) { s.index(documentOf(target)) },
			want:   verdicts{target: "missing kept"},
			reason: "the document grq_v1_slc/X points here",
		},
		{
			name: "missing, although a placeholder is there",
			setup: func(s *site) {
				s.index(documentOf(target))
				s.write(old, target+"/", "")
			},
			want: verdicts{target: "missing kept"},
		},
		{
			name: "not missing if the document names a file",
			setup: func(s *site) {
				s.index(documentOf("datasets/README"))
				s.put(old, "datasets/README")
			},
			want: verdicts{"datasets": "unrecognized kept"},
		},
		{
			name: "not missing if it appeared after the listing",
			setup: func(s *site) {
				s.index(documentOf(target))
				s.put(recent, target)
				s.bucket.unlisted = target
			},
		},
		{
			name:  "unrecognized",
			setup: func(s *site) { s.put(old, "datasets/slc/v1/notes/a.txt", "datasets/slc/v1/notes/b/c.txt") },
			want:  verdicts{"datasets/slc/v1/notes": "unrecognized kept"},
		},
		{
			name:  "an old lock outside any dataset",
			setup: func(s *site) { s.put(old, "datasets/tmp"+lock) },
			want:  verdicts{"datasets/tmp" + lock: "unrecognized kept"},
		},
		{
			name:   "a lock on a single file",
			setup:  func(s *site) { s.put(old, target, target+lock) },
			want:   verdicts{target: "unrecognized kept", "datasets/slc/v1/2024/01/05": "unrecognized kept"},
			reason: "lock on a single file",
		},
		{
			name:  "an empty folder is no dataset",
			setup: func(s *site) { s.write(old, target+"/", "") },
		},
		{
			name: "the scrubber's own files are skipped",
			setup: func(s *site) {
				s.abandon(old, slc+"orphaned_datasets_report-20240105120000-slc")
				s.put(old, "datasets/.scrubber/lease.json")
			},
		},
	})
}

func TestSurvey_Backing(t *testing.T) {
	runSurveyCases(t, []surveyCase{
		{
			name: "by a URL of the folder",
			setup: func(s *site) {
				s.upload(old, target)
				s.index(grq.Document{ID: "other", URLs: []string{urlOf(target)}})
			},
			backed: 1,
		},
		{
			name: "by a URL of a file in it",
			setup: func(s *site) {
				s.upload(old, target)
				s.index(grq.Document{ID: "other", URLs: []string{urlOf(target + "/data.h5")}})
			},
			backed: 1,
		},
		{
			name: "by its id",
			setup: func(s *site) {
				s.upload(old, target)
				s.index(grq.Document{ID: "X", Version: "v1"})
			},
			backed: 1,
		},
		{
			name: "by its id, with the version spelled differently",
			setup: func(s *site) {
				s.upload(old, target)
				s.index(grq.Document{ID: "X", Version: "1"})
			},
			backed: 1,
		},
		{
			name: "by its id, without a version",
			setup: func(s *site) {
				s.upload(old, target)
				s.index(grq.Document{ID: "X"})
			},
			backed: 1,
		},
		{
			name: "by its id, in a location without versions",
			setup: func(s *site) {
				s.addLocation("flat", `/(?P<id>.+)$`, "flat/{id}")
				s.upload(old, "flat/F")
				s.index(grq.Document{ID: "F", Version: "v7"})
			},
			backed: 1,
		},
		{
			name: "not by its id with another version",
			setup: func(s *site) {
				s.upload(old, target)
				s.index(grq.Document{ID: "X", Version: "v2"})
			},
			want: verdicts{target: "unindexed review"},
		},
		{
			name: "by the id in its descriptor's name",
			setup: func(s *site) {
				s.put(old, target+"/REAL_ID.dataset.json")
				s.index(grq.Document{ID: "REAL_ID"})
			},
			backed: 1,
		},
		{
			name: "by a document that is not searchable yet",
			setup: func(s *site) {
				s.upload(old, target)
				s.grq.unsearchable = []grq.Document{documentOf(target)}
			},
			backed: 1,
		},
		{
			name: "by a path in another document's metadata",
			setup: func(s *site) {
				s.upload(old, target)
				s.index(grq.Document{ID: "other", Products: []string{urlOf(target + "/data.h5")}})
			},
			backed: 1,
		},
		{
			name: "by a URL on another host",
			setup: func(s *site) {
				s.upload(old, target)
				s.index(grq.Document{ID: "other", URLs: []string{"https://cdn.example.org/" + target}})
			},
			backed: 1,
		},
		{
			name: "from above",
			setup: func(s *site) {
				s.upload(old, target)
				s.index(grq.Document{ID: "other", URLs: []string{urlOf("datasets/slc/v1")}})
			},
			backedFromAbove: 1,
		},
		{
			name: "not from above in another bucket",
			setup: func(s *site) {
				s.upload(old, target)
				s.index(grq.Document{ID: "other", URLs: []string{"s3://former/datasets/slc/v1"}})
			},
			want: verdicts{target: "unindexed review"},
		},
		{
			name: "from above under a name in KnownAs",
			setup: func(s *site) {
				s.upload(old, target)
				s.index(grq.Document{ID: "other", URLs: []string{"s3://former/datasets/slc/v1"}})
				s.options.KnownAs = []string{"former"}
			},
			backedFromAbove: 1,
		},
		{
			name: "not by neighbours whose names start with its name",
			setup: func(s *site) {
				s.abandon(old, target)
				s.put(old, target+lock)
				s.publish(old, target+"-v2", target+".zip", target+"0")
			},
			want:   verdicts{target: "abandoned would_delete"},
			backed: 3,
		},
	})
}

func TestSurvey_Age(t *testing.T) {
	runSurveyCases(t, []surveyCase{
		{
			name:  "exactly --min-age is too young, since times are rounded down",
			setup: func(s *site) { s.abandon(now.Add(-oneDay), target) },
			want:  verdicts{target: "in-flight kept"},
		},
		{
			name:  "one second older",
			setup: func(s *site) { s.abandon(now.Add(-oneDay-time.Second), target) },
			want:  verdicts{target: "abandoned would_delete"},
		},
		{
			name: "the newest file counts",
			setup: func(s *site) {
				s.abandon(old, target)
				s.put(recent, target+"/late.h5")
			},
			want: verdicts{target: "in-flight kept"},
		},
		{
			name: "a recent lock beside the folder counts",
			setup: func(s *site) {
				s.abandon(old, target)
				s.put(recent, target+lock)
			},
			want: verdicts{target: "in-flight kept"},
		},
		{
			name: "the last part of an open upload counts",
			setup: func(s *site) {
				s.abandon(old, target)
				s.startUpload(recent, target+"/big.h5")
			},
			want: verdicts{target: "in-flight kept"},
		},
		{
			name: "a higher --min-age",
			setup: func(s *site) {
				s.abandon(old, target)
				s.options.MinAge = 11 * oneDay
			},
			want: verdicts{target: "in-flight kept"},
		},
		{
			name: "a lower --min-age",
			setup: func(s *site) {
				s.abandon(recent, target)
				s.options.MinAge = time.Minute
				s.options.AllowRecent = true
			},
			want: verdicts{target: "abandoned would_delete"},
		},
	})
}

func TestSurvey_WhatKeepsAnOrphan(t *testing.T) {
	runSurveyCases(t, []surveyCase{
		{
			name: "--exclude matches one of its files",
			setup: func(s *site) {
				s.abandon(old, target)
				s.abandon(old, target+"2")
				s.exclude(target + "/data.h5")
			},
			want:      verdicts{target: "abandoned kept", target + "2": "abandoned would_delete"},
			blockedBy: "--exclude",
		},
		{
			name: "--exclude also keeps the uploads into the dataset",
			setup: func(s *site) {
				s.abandon(old, target)
				s.startUpload(old, target+"/big.h5")
				s.exclude(target + "/data.h5")
			},
			want: verdicts{target: "abandoned kept", target + "/big.h5": "stale-upload kept"},
		},
		{
			name: "--exclude matches an upload",
			setup: func(s *site) {
				s.startUpload(old, target+"/big.h5")
				s.exclude(target + "/big.h5")
			},
			want: verdicts{target + "/big.h5": "stale-upload kept"},
		},
		{
			name: "an entry of datasets.json is invalid",
			setup: func(s *site) {
				s.abandon(old, target)
				s.startUpload(old, target+"/big.h5")
				s.addLocation("odd", `/(?P<id>(?!tmp).+)$`, "datasets/slc/{id}")
			},
			want:      verdicts{target: "abandoned blocked", target + "/big.h5": "stale-upload blocked"},
			blockedBy: "fix the entry in --datasets",
			warning:   "odd",
		},
		{
			name: "only its subfolders have descriptors",
			setup: func(s *site) {
				s.abandon(old, target)
				s.upload(old, target+"/INNER")
			},
			want:      verdicts{target: "abandoned blocked"},
			blockedBy: "its subfolders look like datasets",
		},
		{
			name: "a descriptor of its own lifts that",
			setup: func(s *site) {
				s.abandon(old, target)
				s.upload(old, target, target+"/INNER")
			},
			want: verdicts{target: "abandoned would_delete"},
		},
		{
			name: "it lies inside another dataset",
			setup: func(s *site) {
				s.addLocation("outer", `/(?P<id>.+)$`, "products/{id}")
				s.addLocation("inner", `/(?P<id>.+)$`, "products/{met[Mission]}/{id}")
				s.upload(old, "products/OUTER")
				s.index(grq.Document{ID: "OUTER"})
				s.abandon(old, "products/OUTER/sub")
			},
			want:      verdicts{"products/OUTER/sub": "abandoned blocked"},
			backed:    1,
			subject:   "products/OUTER/sub",
			blockedBy: "subfolder of the dataset products/OUTER",
		},
		{
			name: "its job is running",
			setup: func(s *site) {
				s.abandon(old, target)
				s.sources.Mozart = fakeMozart{status: hysds.JobStarted}
			},
			want:      verdicts{target: "in-flight kept"},
			reason:    "names the job job-1",
			blockedBy: "Mozart",
		},
		{
			name: "a failed job does not keep it",
			setup: func(s *site) {
				s.abandon(old, target)
				s.sources.Mozart = fakeMozart{status: hysds.JobFailed}
			},
			want: verdicts{target: "abandoned would_delete"},
		},
		{
			name: "Mozart cannot be asked",
			setup: func(s *site) {
				s.abandon(old, target)
				s.sources.Mozart = fakeMozart{err: errors.New("down")}
			},
			want:      verdicts{target: "abandoned blocked"},
			blockedBy: "whether its job still runs is unknown (down)",
		},
		{
			name: "its publish context cannot be parsed",
			setup: func(s *site) {
				s.abandon(old, target)
				s.write(old, target+publishContext, "not JSON")
				s.sources.Mozart = fakeMozart{status: hysds.JobFailed}
			},
			want:      verdicts{target: "abandoned blocked"},
			blockedBy: "whether its job still runs is unknown",
		},
		{
			name: "its descriptor was written after the listing",
			setup: func(s *site) {
				s.abandon(old, target)
				s.put(now, descriptorOf(target))
				s.bucket.unlisted = descriptorOf(target)
			},
			want:   verdicts{target: "in-flight kept"},
			reason: "written after the listing",
		},
	})
}

func TestSurvey_Scope(t *testing.T) {
	runSurveyCases(t, []surveyCase{
		{
			name: "--dataset-type",
			setup: func(s *site) {
				s.abandon(old, target)
				s.abandon(old, partial)
				s.options.Types = []string{"slc"}
			},
			want: verdicts{target: "abandoned would_delete"},
		},
		{
			name: "a type that has no datasets",
			setup: func(s *site) {
				s.abandon(old, target)
				s.options.Types = []string{"SLC"}
			},
			backed:  -healthyCount,
			warning: `no dataset of the type "SLC"`,
		},
		{
			name: "--prefix names one dataset, whose lock lies beside it",
			setup: func(s *site) {
				s.upload(old, target)
				s.put(old, target+lock)
				s.abandon(old, target+"2")
				s.options.Prefix = urlOf(target)
			},
			want:   verdicts{target: "abandoned would_delete"},
			backed: -healthyCount,
		},
		{
			name: "an empty --prefix folder",
			setup: func(s *site) {
				s.abandon(old, target)
				s.options.Prefix = "datasets/sl"
			},
			backed:  -healthyCount,
			warning: "no dataset lies under",
		},
	})
}

func TestSurvey_FailsOnAnIncompleteAnswer(t *testing.T) {
	failure := errors.New("connection lost")
	for _, c := range []struct {
		name  string
		setup func(s *site)
		want  string
	}{
		{"the listing fails", func(s *site) { s.bucket.listErr = failure }, "connection lost"},
		{"the scan of GRQ fails", func(s *site) { s.grq.scanErr = failure }, "connection lost"},
		{"the lookup by id fails", func(s *site) { s.grq.lookupErr = failure }, "connection lost"},
		{"the listing leaves out a descriptor", func(s *site) { s.bucket.unlisted = descriptorOf(target) }, "cannot be trusted"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSite(t)
			s.upload(old, target)
			s.put(old, target+publishContext)
			c.setup(s)
			plan, err := s.newSurveyor().Survey(t.Context(), s.sources)
			assert.ErrorContains(t, err, c.want)
			assert.Nil(t, plan)
		})
	}
}

func TestNew_RejectsBadOptions(t *testing.T) {
	for want, change := range map[string]func(o *datasets.Options){
		"--unsafe-allow-recent": func(o *datasets.Options) { o.MinAge = oneDay - time.Second },
		"--known-as takes":      func(o *datasets.Options) { o.KnownAs = []string{"s3://former/datasets"} },
		"lies inside a dataset": func(o *datasets.Options) { o.Prefix = target + "/sub" },
		"holds no dataset of the chosen types": func(o *datasets.Options) {
			o.Types = []string{"ifg"}
			o.Prefix = "datasets/slc"
		},
	} {
		options := newSite(t).options
		change(&options)
		_, err := datasets.New(options)
		assert.ErrorContains(t, err, want)
	}
}
