package sandbox

import (
	"errors"
	"fmt"
	"path"
	"time"
)

// ArchiveBucket holds the sample archive.
const ArchiveBucket = "demo-archive"

const day = 24 * time.Hour

// archiveWriter writes datasets as HySDS publishers do, including the remains of killed publishers.
// Ages are in days. Errors accumulate in err.
type archiveWriter struct {
	s3    *S3
	grq   *GRQ
	now   time.Time
	zeros []byte
	err   error
}

// WriteArchive writes a small HySDS archive with every class of finding into a new bucket and into GRQ.
// It returns the folder of an abandoned dataset, for the demo of explain.
func WriteArchive(s3 *S3, grq *GRQ, now time.Time) (abandoned string, err error) {
	w := &archiveWriter{s3: s3, grq: grq, now: now, zeros: make([]byte, 24<<20), err: s3.CreateBucket(ArchiveBucket)}
	for age := 2; age < 150; age++ {
		w.index(w.upload("v1.1", fmt.Sprintf("S1A_IW_SLC_%04d", age), age, 400<<10))
	}
	// These three publishers were killed at different points of their upload.
	abandoned = w.folder("v1.1", "S1B_IW_SLC_SPOT_TERMINATED", 40)
	w.put(abandoned+"/_publish.context.json", `{"payload_id": "5f0c1e52-demo"}`, 40)
	w.putZeros(abandoned+"/measurement-vv.tiff", 24<<20, 40)
	w.lock(abandoned+"/measurement-vh.tiff", 40)
	w.lock(w.folder("v1.1", "S1B_IW_SLC_LOCK_ONLY", 75), 75)
	uploadKey := w.folder("v1.1", "S1B_IW_SLC_HALF_SENT", 20) + "/measurement-vv.tiff"
	_, err = s3.StartUpload(ArchiveBucket, uploadKey, w.zeros[:16<<20], now.Add(-20*day), now.Add(-20*day))
	// This dataset is complete. No file shows whether it was never indexed or has lost its document.
	w.upload("v1.1", "S1B_IW_SLC_NEVER_INDEXED", 100, 12<<20)
	// These are complete too, but GRQ has no document of their version, so it may have lost their index.
	for i := range 3 {
		w.upload("v1.0", fmt.Sprintf("S1A_IW_SLC_OLD_%d", i), 400+i, 3<<20)
	}
	uploading := w.folder("v1.1", "S1A_IW_SLC_UPLOADING_NOW", 0)
	w.putZeros(uploading+"/measurement-vv.tiff", 6<<20, 0)
	w.lock(uploading+"/measurement-vh.tiff", 0)
	damaged := w.upload("v1.1", "S1B_IW_SLC_REPUBLISH_KILLED", 60, 2<<20)
	w.index(damaged)
	w.lock(damaged+"/measurement-vv.tiff", 30)
	w.index(w.folder("v1.1", "S1B_IW_SLC_REMOVED_BY_HAND", 90))
	w.putZeros("datasets/slc/v1.1/calibration-notes/antenna.csv", 40<<10, 200)
	return abandoned, errors.Join(w.err, err)
}

func (w *archiveWriter) ago(days int) time.Time { return w.now.Add(-time.Duration(days) * day) }

func (w *archiveWriter) folder(version, id string, age int) string {
	return path.Join("datasets/slc", version, w.ago(age).UTC().Format("2006/01/02"), id)
}

func (w *archiveWriter) put(key, text string, age int) {
	w.err = errors.Join(w.err, w.s3.Put(ArchiveBucket, key, []byte(text), w.ago(age)))
}

func (w *archiveWriter) putZeros(key string, size, age int) {
	w.err = errors.Join(w.err, w.s3.Put(ArchiveBucket, key, w.zeros[:size], w.ago(age)))
}

func (w *archiveWriter) lock(key string, age int) {
	w.put(key+".osaka.locked.json", `{"pid": "4121", "hostname": "verdi-worker-7"}`, age)
}

func (w *archiveWriter) upload(version, id string, age, size int) (folder string) {
	folder = w.folder(version, id, age)
	w.put(folder+"/"+id+".dataset.json", `{"version": "`+version+`"}`, age)
	w.put(folder+"/"+id+".met.json", `{"platform": "Sentinel-1"}`, age)
	w.putZeros(folder+"/measurement-vv.tiff", size, age)
	return folder
}

func (w *archiveWriter) index(folder string) {
	document := struct {
		Version string   `json:"version"`
		Type    string   `json:"dataset_type"`
		URLs    []string `json:"urls"`
	}{"v1.1", "slc", []string{"s3://s3-us-west-2.amazonaws.com:80/" + ArchiveBucket + "/" + folder}}
	w.err = errors.Join(w.err, w.grq.Add("grq_v1.1_s1-iw_slc", "grq", path.Base(folder), document))
}
