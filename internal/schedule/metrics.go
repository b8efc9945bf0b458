package schedule

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"scrubber/internal/usage"
	"scrubber/report"
)

type metrics struct {
	registry                                      *prometheus.Registry
	runs                                          *prometheus.CounterVec
	skipped                                       prometheus.Counter
	running, next, lastRun, lastSuccess, duration prometheus.Gauge
	settingsValid                                 prometheus.Gauge
	state, findings, bytes                        *prometheus.GaugeVec
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	register := promauto.With(registry)
	gauge := func(name, help string) prometheus.GaugeOpts { return prometheus.GaugeOpts{Name: name, Help: help} }
	byRow := []string{"class", "action"}
	m := &metrics{
		registry:      registry,
		runs:          register.NewCounterVec(prometheus.CounterOpts{Name: "scrubber_runs_total", Help: "Runs that have ended."}, []string{"state"}),
		skipped:       register.NewCounter(prometheus.CounterOpts{Name: "scrubber_skipped_runs_total", Help: "Times that came during another run, or while the settings were invalid."}),
		settingsValid: register.NewGauge(gauge("scrubber_settings_valid", "0 if the last time was skipped because of the settings.")),
		running:       register.NewGauge(gauge("scrubber_running", "1 during a run.")),
		next:          register.NewGauge(gauge("scrubber_next_run_timestamp_seconds", "When the next run, or the one under way, is due.")),
		lastRun:       register.NewGauge(gauge("scrubber_last_run_timestamp_seconds", "When the last run ended, or 0.")),
		lastSuccess:   register.NewGauge(gauge("scrubber_last_success_timestamp_seconds", "When the last run ended that was not failed, interrupted or refused, or 0.")),
		duration:      register.NewGauge(gauge("scrubber_last_run_duration_seconds", "How long the last run took.")),
		state:         register.NewGaugeVec(gauge("scrubber_last_run_state", "1 for the state of the last run."), []string{"state"}),
		findings:      register.NewGaugeVec(gauge("scrubber_findings", "Findings of the last run that got as far as a verdict."), byRow),
		bytes:         register.NewGaugeVec(gauge("scrubber_finding_bytes", "The size of those findings."), byRow),
	}
	m.settingsValid.Set(1)
	for _, state := range report.States {
		m.runs.WithLabelValues(string(state))
		m.state.WithLabelValues(string(state))
	}
	return m
}

func (m *metrics) record(outcome Outcome, took time.Duration) {
	// A run that failed before it had findings does not mean that there are none.
	if outcome.succeeded() || len(outcome.Totals) > 0 {
		m.findings.Reset()
		m.bytes.Reset()
	}
	for _, total := range outcome.Totals {
		m.findings.WithLabelValues(string(total.Class), string(total.Action)).Set(float64(total.Count))
		m.bytes.WithLabelValues(string(total.Class), string(total.Action)).Set(float64(total.Bytes))
	}
	for _, state := range report.States {
		m.state.WithLabelValues(string(state)).Set(0)
	}
	m.state.WithLabelValues(string(outcome.State)).Set(1)
	m.duration.Set(took.Seconds())
	m.lastRun.SetToCurrentTime()
	if outcome.succeeded() {
		m.lastSuccess.SetToCurrentTime()
	}
	m.running.Set(0)
	m.runs.WithLabelValues(string(outcome.State)).Inc()
}

// Listen serves /healthz and /metrics, if the settings ask for it, until stop is called.
func (s *Schedule) Listen(ctx context.Context) (stop func(), err error) {
	if s.cfg.Listen == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.cfg.Listen)
	if err != nil {
		return nil, usage.Errorf("--listen: %w; write a free address, such as :9464", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{}))
	// A failed run is a matter for the metrics: a restart would not fix it.
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	go func() { _ = server.Serve(listener) }()
	slog.Info("serving /healthz and /metrics", "address", listener.Addr())
	return func() { _ = server.Close() }, nil
}
