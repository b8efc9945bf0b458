package purge

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"scrubber/internal/store"
	"scrubber/s3scan"
)

// history is a journal read back: what one purge set out to delete.
type history struct {
	findings []*purgedFinding // in key order
	// hidData is true if the purge recorded a delete marker.
	hidData bool
}

type purgedFinding struct {
	path     string
	objects  []purgedObject // in the order of their waves
	lastWave int
}

type purgedObject struct {
	store.Object
	wave int
	// announced is when its journal entry was stored, by the storage's clock.
	announced time.Time
	// marker is empty if the purge was killed, or lost the reply, before it could record one.
	marker string
	// foreignMarkers were recorded by other purges of about the same time.
	foreignMarkers map[string]bool
}

// made reports whether the purge put this delete marker on the object.
func (o purgedObject) made(marker store.Version) bool {
	switch {
	case marker.ID == o.marker:
		return true
	case o.marker != "" && marker.Latest, o.foreignMarkers[marker.ID]:
		return false
	}
	// What was not recorded is told by its time: nobody else may purge here until the lease has run out.
	age := marker.Modified.Sub(o.announced)
	return age > -time.Second && age < LeaseTerm/2
}

func readHistory(ctx context.Context, s store.Store, folder string) (*history, error) {
	files, err := records(ctx, s, folder+"/")
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s/%s holds no journal entries: that purge deleted nothing, or the name is wrong", s.URL(), folder)
	}
	markers, err := recordedMarkers(ctx, s, files)
	if err != nil {
		return nil, err
	}
	foreign, err := foreignMarkers(ctx, s, folder, files[len(files)-1].Modified)
	if err != nil {
		return nil, err
	}

	h, byPath := &history{hidData: len(markers) > 0}, map[string]*purgedFinding{}
	for _, file := range files {
		if strings.HasSuffix(file.Key, markersSuffix) {
			continue
		}
		entry, err := readRecord[journalEntry](ctx, s, file.Key)
		if err != nil {
			return nil, err
		}
		for _, item := range entry.Items {
			purged := byPath[item.Path]
			if purged == nil {
				purged = &purgedFinding{path: item.Path}
				byPath[item.Path], h.findings = purged, append(h.findings, purged)
			}
			if entry.Wave <= purged.lastWave && len(item.Objects) > 0 {
				purged.objects = nil // it was confirmed again, after a first try that came too late to delete anything
			}
			purged.lastWave = entry.Wave
			for _, object := range item.Objects {
				purged.objects = append(purged.objects, purgedObject{object, entry.Wave, file.Modified, markers[object.Key], foreign})
			}
		}
	}
	slices.SortFunc(h.findings, func(a, b *purgedFinding) int { return strings.Compare(a.path, b.path) })
	return h, nil
}

func recordedMarkers(ctx context.Context, s store.Store, files []store.Object) (map[string]string, error) {
	markers := map[string]string{}
	for _, file := range files {
		if strings.HasSuffix(file.Key, markersSuffix) {
			record, err := readRecord[markerRecord](ctx, s, file.Key)
			if err != nil {
				return nil, err
			}
			maps.Copy(markers, record.Markers)
		}
	}
	return markers, nil
}

// foreignMarkers covers a purge that followed a killed one at once, after its lease was removed by hand.
func foreignMarkers(ctx context.Context, s store.Store, folder string, ended time.Time) (map[string]bool, error) {
	files, err := records(ctx, s, JournalsFolder)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(file store.Object) bool {
		return path.Dir(file.Key) == folder || file.Modified.Sub(ended).Abs() > LeaseTerm
	})
	foreign := map[string]bool{}
	for _, file := range files {
		markers, err := recordedMarkers(ctx, s, []store.Object{file})
		if err != nil {
			return nil, err
		}
		for _, marker := range markers {
			foreign[marker] = true
		}
	}
	return foreign, nil
}

func (h *history) scope() Scope {
	prefixes := make([]string, len(h.findings))
	for i, purged := range h.findings {
		prefixes[i] = purged.commonPrefix()
	}
	return Scope{s3scan.Range{Prefix: commonPrefix(prefixes)}}
}

func (p *purgedFinding) commonPrefix() string {
	keys := []string{p.path}
	for _, object := range p.objects {
		keys = append(keys, object.Key)
	}
	return commonPrefix(keys)
}

func commonPrefix(keys []string) string {
	if len(keys) == 0 {
		return ""
	}
	prefix, last := slices.Min(keys), slices.Max(keys)
	for !strings.HasPrefix(last, prefix) {
		_, size := utf8.DecodeLastRuneInString(prefix)
		prefix = prefix[:len(prefix)-size]
	}
	return prefix
}
