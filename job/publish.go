package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"slices"
	"strings"
	"time"

	"scrubber/grq"
	"scrubber/internal/config"
	"scrubber/internal/ctxutil"
	"scrubber/internal/endpoint"
	"scrubber/internal/hysds"
	"scrubber/internal/progress"
	"scrubber/internal/store"
	"scrubber/internal/usage"
	"scrubber/report"
)

// publishGrace is how long publishing may go on after a stop: a purge that was cut short still needs its record.
const publishGrace = 5 * time.Second

// publisher is the deployment as report.Publish sees it.
type publisher struct {
	connection *store.Connection
	layout     *hysds.Layout
	grq        *grq.Client
	alias, api string
	buckets    map[string]store.Bucket
}

var _ report.Target = (*publisher)(nil)

// newPublisher finds the mistakes in the settings before anything is deleted. It returns nil without --publish.
func (s *Session) newPublisher(ctx context.Context) (*publisher, error) {
	d, settings := &s.Config.Datasets, s.Config.Publish
	if !settings.Enabled {
		return nil, nil
	}
	if d.BucketName() == "" || len(config.Trimmed(d.GRQ.URLs)) == 0 {
		return nil, usage.Errorf("--publish needs --bucket and --grq-url, to know where the report goes")
	}
	p := &publisher{connection: s.Connection, api: strings.TrimSpace(settings.API), buckets: map[string]store.Bucket{}}
	var err error
	if p.layout, err = d.Layout(); err != nil {
		return nil, err
	}
	if _, _, _, err := p.layout.ReportLocation(nextReportID(), report.DatasetVersion); err != nil {
		return nil, usage.Errorf("--publish: %w", err)
	}
	if p.grq, err = newGRQ(ctx, d); err != nil {
		return nil, err
	}
	p.alias = strings.TrimRight(config.Trimmed(strings.Split(strings.Join(d.GRQ.Indices, ","), ","))[0], "_*")
	if p.api != "" {
		if _, err := endpoint.Parse(p.api); err != nil {
			return nil, usage.Errorf("--grq-api: %w", err)
		}
	} else if p.alias == "" || strings.Contains(p.alias, "*") {
		return nil, usage.Errorf("--publish indexes under the first name of --grq-index: put GRQ's alias first, as in grq,grq_*")
	}
	return p, nil
}

// nextReportID stands for the reports to come, to find out where they would go.
func nextReportID() string { return report.ID(time.Now(), "TYPE") }

// publish stops at the first failure, since the next report would meet the same one.
func (s *Session) publish(ctx context.Context, reports []report.Report) error {
	if s.publisher == nil {
		return nil
	}
	longer, cancel := ctxutil.WithGrace(ctx, publishGrace)
	defer cancel()
	meter := progress.Start(s.Progress, "publishing", "reports")
	defer meter.Done()
	meter.SetTotal(int64(len(reports)))

	for i := range reports {
		if err := report.Publish(longer, s.publisher, &reports[i]); err != nil {
			return fmt.Errorf("--publish failed for %d of %d reports, which are still in %s: %w", len(reports)-i, len(reports), s.Config.Out, err)
		}
		meter.Add(1)
	}
	return nil
}

func (p *publisher) Locate(ctx context.Context, id string) (report.Destination, error) {
	name, folder, declared, err := p.layout.ReportLocation(id, report.DatasetVersion)
	if err != nil {
		return report.Destination{}, err
	}
	bucket := p.buckets[name]
	if bucket == nil {
		if bucket, err = store.OpenS3(ctx, p.connection, name, ""); err != nil {
			return report.Destination{}, err
		}
		p.buckets[name] = bucket
	}
	web, err := bucket.WebAddress(ctx, folder)
	if err != nil {
		return report.Destination{}, err
	}
	s3URL := bucket.URL() + "/" + folder
	return report.Destination{Folder: reportFolder{bucket, folder + "/"}, URL: s3URL, Links: reportURLs(declared, web, s3URL)}, nil
}

// reportFolder implements report.Folder for a prefix in a store.
type reportFolder struct {
	store  store.Store
	prefix string
}

func (f reportFolder) IsEmpty(ctx context.Context) (bool, error) {
	objects, err := store.All(ctx, f.store, f.prefix)
	return len(objects) == 0, err
}

func (f reportFolder) Create(ctx context.Context, name string, body io.ReadSeeker) error {
	_, err := f.store.Write(ctx, f.prefix+name, body, store.Condition{Absent: true})
	if errors.Is(err, store.ErrChanged) {
		return fmt.Errorf("%w: %w", err, fs.ErrExist)
	}
	return err
}

// reportURLs keeps the URLs of datasets.json that can lead to the files, and adds what they lack:
// one for a browser, which Tosca wants first, and one for S3 clients.
func reportURLs(declared []string, web *url.URL, s3URL string) []string {
	onAmazon := func(u *url.URL) bool { return strings.Contains(u.Hostname(), ".amazonaws.com") }
	var forBrowsers, others []string
	for _, text := range declared {
		switch parsed, err := url.Parse(text); {
		case err != nil, onAmazon(parsed) && !onAmazon(web):
		case parsed.Scheme == "http" || parsed.Scheme == "https":
			forBrowsers = append(forBrowsers, text)
		default:
			others = append(others, text)
		}
	}
	if len(forBrowsers) == 0 {
		forBrowsers = []string{web.String()}
	}
	if !slices.ContainsFunc(others, func(text string) bool { return strings.HasPrefix(text, "s3") }) {
		others = append(others, s3URL)
	}
	return append(forBrowsers, others...)
}

// Has fails on a cluster without GRQ's indices, so that a mistyped setting never creates one.
func (p *publisher) Has(ctx context.Context, id string) (bool, error) {
	indices, err := p.grq.Resolve(ctx)
	if err != nil {
		return false, err
	}
	var names []string
	for _, index := range indices {
		if index.Problem == "" && (index.Name == p.alias || strings.Contains(index.Name, report.Dataset)) {
			names = append(names, index.Name)
		}
	}
	documents, err := p.grq.Lookup(ctx, names, []string{id})
	return len(documents) > 0, err
}

func (p *publisher) Index(ctx context.Context, record grq.Record) (err error) {
	if p.api != "" {
		_, err = p.grq.PublishREST(ctx, p.api, record)
	} else {
		_, err = p.grq.Publish(ctx, p.alias, record)
	}
	return err
}
