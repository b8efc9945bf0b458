package s3scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Connection says how to reach S3. What it leaves empty comes from the usual AWS variables and files.
type Connection struct {
	Endpoint string
	Profile  string
	Region   string
}

// firstRegion is asked where a bucket lives when no region is configured.
const firstRegion = "us-east-1"

// NewClient returns a client for the region that holds bucket, which costs one request.
// A custom endpoint implies path-style addressing.
func NewClient(ctx context.Context, connection Connection, bucket string, options ...func(*s3.Options)) (*s3.Client, error) {
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithSharedConfigProfile(connection.Profile),
		config.WithRegion(connection.Region),
		config.WithDefaultRegion(firstRegion),
		config.WithHTTPClient(awshttp.NewBuildableClient()),
	)
	if err != nil {
		return nil, fmt.Errorf("load the AWS configuration: %w", err)
	}
	client := s3.NewFromConfig(cfg, append([]func(*s3.Options){connection.configure}, options...)...)
	if err := checkEndpoint(client.Options().BaseEndpoint); err != nil {
		return nil, err
	}
	if _, err := client.Options().Credentials.Retrieve(ctx); err != nil {
		return nil, fmt.Errorf("no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE: %w", err)
	}
	region, err := findRegion(ctx, client, bucket)
	if err != nil {
		return nil, err
	}
	return s3.New(client.Options(), func(o *s3.Options) { o.Region = cmp.Or(region, o.Region) }), nil
}

func (c Connection) configure(o *s3.Options) {
	if c.Endpoint != "" {
		o.BaseEndpoint = &c.Endpoint
	}
	o.UsePathStyle = o.BaseEndpoint != nil
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	o.DisableLogOutputChecksumValidationSkipped = true
	o.Retryer, o.RetryMaxAttempts = NewRetryer(), 0
	if buildable, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
		o.HTTPClient = buildable.WithTransportOptions(tuneTransport(stallTimeout)).Freeze()
	}
}

// checkEndpoint never quotes the endpoint, which may hold a password.
func checkEndpoint(endpoint *string) error {
	if endpoint == nil {
		return nil
	}
	parsed, err := url.Parse(*endpoint)
	if err != nil || parsed.Host == "" || parsed.User != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return errors.New("the S3 endpoint must look like https://HOST or http://HOST:PORT, with no user or password")
	}
	return nil
}

// findRegion returns an empty region for a store that has none.
func findRegion(ctx context.Context, client *s3.Client, bucket string) (string, error) {
	head, err := client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &bucket})
	if err == nil {
		return aws.ToString(head.BucketRegion), nil
	}
	var refusal *smithyhttp.ResponseError
	if errors.As(err, &refusal) && refusal.HTTPStatusCode() != http.StatusNotFound {
		// A role that may list only some prefixes is refused here, and still works.
		region := refusal.Response.Header.Get("X-Amz-Bucket-Region")
		if region != "" || refusal.HTTPStatusCode() == http.StatusForbidden {
			return region, nil
		}
	}
	return "", explain(err, bucket)
}

// explain adds the remedy to the failures that an operator can fix.
func explain(err error, bucket string) error {
	var unsent *smithyhttp.RequestSendError
	var refusal *smithyhttp.ResponseError
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case errors.As(err, &unsent):
		return fmt.Errorf("cannot reach S3 for bucket %q: check the endpoint and the network: %w", bucket, unsent.Err)
	case errors.As(err, &refusal) && refusal.HTTPStatusCode() == http.StatusNotFound:
		return fmt.Errorf("bucket %q does not exist: check its name and the endpoint: %w", bucket, refusal.Err)
	case errors.As(err, &refusal) && refusal.HTTPStatusCode() == http.StatusForbidden:
		return fmt.Errorf("access to bucket %q is denied: check the credentials and that they allow s3:ListBucket: %w", bucket, refusal.Err)
	}
	return fmt.Errorf("bucket %q: %w", bucket, err)
}
