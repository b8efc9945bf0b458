package store

import (
	"context"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// WebAddress returns the HTTP URL at which this connection reaches key.
func (s *s3Store) WebAddress(ctx context.Context, key string) (*url.URL, error) {
	options := s.client.Options()
	endpoint, err := options.EndpointResolverV2.ResolveEndpoint(ctx, s3.EndpointParameters{
		Bucket: &s.bucket, Region: &options.Region, Endpoint: options.BaseEndpoint, ForcePathStyle: &options.UsePathStyle,
	})
	if err != nil {
		return nil, s.wrapError("find the address of", key, err)
	}
	return endpoint.URI.JoinPath((&url.URL{Path: s.prefix + key}).EscapedPath()), nil
}
