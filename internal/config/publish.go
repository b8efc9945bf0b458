package config

import "github.com/spf13/pflag"

// Publish is the settings of --publish.
type Publish struct {
	Enabled bool
	API     string
}

func (p *Publish) define(flags *pflag.FlagSet) {
	flags.BoolVar(&p.Enabled, "publish", false, "upload the report to the bucket and index it in GRQ, so that Tosca shows it")
	flags.StringVar(&p.API, "grq-api", "", "`URL` of GRQ's REST API, for --publish to index through (default: straight into --grq-url)")
	mark(flags, perRun, "publish")
	mark(flags, signsIn, "grq-api")
}
