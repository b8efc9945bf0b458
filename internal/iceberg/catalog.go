package iceberg

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/glue"
	"github.com/apache/iceberg-go/catalog/rest"
	sqlcatalog "github.com/apache/iceberg-go/catalog/sql"
	"github.com/aws/aws-sdk-go-v2/config"
	awsglue "github.com/aws/aws-sdk-go-v2/service/glue"
	_ "modernc.org/sqlite" // the driver, in pure Go
)

// Catalog says how to reach an Iceberg catalog.
type Catalog struct {
	// URI is sqlite:///FILE as AnchorURI returns it, the URL of a REST catalog, or "glue".
	URI string
	// Name is the catalog's name inside a SQLite file.
	Name string
	// Warehouse is the warehouse of a REST catalog, or the ID of a Glue catalog.
	Warehouse string

	// Token is a bearer token for a REST catalog. Credential is CLIENT_ID:SECRET, to get one by OAuth2.
	Token, Credential    string
	OAuthURL, OAuthScope string

	// Profile and Region are for Glue.
	Profile, Region string
}

const (
	glueURI      = "glue"
	sqlitePrefix = "sqlite:///"
)

// Check finds what is wrong with the settings without connecting. It quotes none, since a URL may hold a password.
func (c Catalog) Check() error {
	switch {
	case c.URI == "":
		return errors.New("no Iceberg catalog is named: give --catalog sqlite:///FILE, https://REST-CATALOG or glue")
	case c.URI != glueURI && !strings.HasPrefix(c.URI, sqlitePrefix) && !isPlainURL(c.URI):
		return errors.New("--catalog must be sqlite:///FILE, glue, or the http(s) URL of a REST catalog with no password or query in it")
	case c.OAuthURL != "" && !isPlainURL(c.OAuthURL):
		return errors.New("--catalog-oauth-url must be an http(s) URL with no password or query in it")
	case c.Token != "" && c.Credential != "":
		return errors.New("both " + secretVariables("and") + " are set: keep one")
	}
	if file, ok := strings.CutPrefix(c.URI, sqlitePrefix); ok {
		if _, err := os.Stat(file); err != nil {
			return fmt.Errorf("--catalog: %w: write sqlite:///RELATIVE/FILE or sqlite:////ABSOLUTE/FILE", err)
		}
	}
	return nil
}

func secretVariables(conjunction string) string {
	return "SCRUBBER_ICEBERG_CATALOG_TOKEN " + conjunction + " SCRUBBER_ICEBERG_CATALOG_CREDENTIAL"
}

// AnchorURI makes the path of a SQLite catalog absolute, starting from folder. Other URIs stay as they are.
func AnchorURI(folder, uri string) string {
	file, ok := strings.CutPrefix(uri, sqlitePrefix)
	if !ok || filepath.IsAbs(file) {
		return uri
	}
	anchored, err := filepath.Abs(filepath.Join(folder, file))
	if err != nil {
		return uri
	}
	// In PyIceberg three slashes start a relative path and four an absolute one, but people write three for both.
	if !exists(anchored) && exists("/"+file) {
		anchored = "/" + file
	}
	return sqlitePrefix + anchored
}

// isStoredAt reports whether a is the SQLite file, or one of its journals.
func (c Catalog) isStoredAt(a address) bool {
	file, ok := strings.CutPrefix(c.URI, sqlitePrefix)
	return ok && strings.HasPrefix(path.Base(string(a)), filepath.Base(file))
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

func isPlainURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil && u.RawQuery == ""
}

// connection is an open catalog.
type connection struct {
	catalog       catalog.Catalog
	listResidents lister
	close         func()
}

func (c Catalog) connect(ctx context.Context) (connection, error) {
	if file, ok := strings.CutPrefix(c.URI, sqlitePrefix); ok {
		return c.openSQLite(ctx, file)
	}
	if c.URI == glueURI {
		return c.connectGlue(ctx)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	connected, err := c.connectREST(ctx, transport)
	return connection{connected, restResidents(connected), transport.CloseIdleConnections}, err
}

func (c Catalog) openSQLite(ctx context.Context, file string) (connection, error) {
	source := url.URL{Scheme: "file", Path: file, RawQuery: "mode=rw&_pragma=busy_timeout(30000)"}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return connection{}, err
	}
	closeDB := func() { _ = db.Close() }
	// The library logs advice to migrate the layout that PyIceberg writes, by a setting that we do not offer.
	defer slog.SetLogLoggerLevel(slog.SetLogLoggerLevel(slog.LevelDebug))
	var opened catalog.Catalog
	if err = c.checkName(ctx, db); err == nil {
		opened, err = sqlcatalog.NewCatalog(c.Name, db, sqlcatalog.SQLite, iceberg.Properties{"init_catalog_tables": "false"})
	}
	if err != nil {
		closeDB()
		return connection{}, err
	}
	return connection{opened, sqlResidents(db, c.Name), closeDB}, nil
}

// checkName keeps a wrong name from looking like an empty catalog.
func (c Catalog) checkName(ctx context.Context, db *sql.DB) error {
	var joined sql.NullString
	if err := db.QueryRowContext(ctx, `SELECT group_concat(name, char(10)) FROM (SELECT DISTINCT catalog_name AS name FROM iceberg_tables)`).Scan(&joined); err != nil {
		return fmt.Errorf("the file cannot be read as an Iceberg catalog: %w", err)
	}
	if names := strings.Split(joined.String, "\n"); joined.Valid && !slices.Contains(names, c.Name) {
		var namespaces int
		err := db.QueryRowContext(ctx, `SELECT count(*) FROM iceberg_namespace_properties WHERE catalog_name = ?`, c.Name).Scan(&namespaces)
		if err != nil || namespaces == 0 {
			return fmt.Errorf("the file has no catalog named %q: set --catalog-name to one of %q", c.Name, names)
		}
	}
	return nil
}

func (c Catalog) connectGlue(ctx context.Context) (connection, error) {
	aws, err := config.LoadDefaultConfig(ctx, config.WithSharedConfigProfile(c.Profile), config.WithRegion(c.Region))
	if err != nil {
		return connection{}, fmt.Errorf("load the AWS configuration: %w", err)
	}
	if aws.Region == "" {
		return connection{}, errors.New("no AWS region is set: set AWS_REGION to the region of the Glue catalog")
	}
	entries := glueCatalog{client: awsglue.NewFromConfig(aws, func(o *awsglue.Options) { o.RetryMaxAttempts = cmp.Or(o.RetryMaxAttempts, readAttempts) })}
	aws.APIOptions = append(aws.APIOptions, new(pointerOnly).install)
	properties := glue.AwsProperties{}
	if c.Warehouse != "" {
		properties[glue.CatalogIdKey] = c.Warehouse
		entries.id = &c.Warehouse
	}
	connected, err := glue.NewCatalog(glue.WithAwsConfig(aws), glue.WithAwsProperties(properties))
	return connection{connected, entries.residents, func() {}}, err
}

func (c Catalog) connectREST(ctx context.Context, transport http.RoundTripper) (*rest.Catalog, error) {
	options := []rest.Option{
		rest.WithCustomTransport(ownCredentials{retryReads{transport}}),
		rest.WithWarehouseLocation(c.Warehouse),
		rest.WithOAuthToken(c.Token),
		rest.WithCredential(c.Credential),
		rest.WithScope(c.OAuthScope),
	}
	if c.OAuthURL != "" {
		tokenURL, err := url.Parse(c.OAuthURL)
		if err != nil {
			return nil, err
		}
		options = append(options, rest.WithAuthURI(tokenURL))
	}
	// The library adds /v1 itself.
	return rest.NewCatalog(ctx, c.Name, strings.TrimSuffix(strings.TrimRight(c.URI, "/"), "/v1"), options...)
}

// ownCredentials keeps a REST catalog from vending storage credentials: they would go unused, and asking takes a privilege.
// It also keeps the catalog's own credentials from any other server.
type ownCredentials struct{ http.RoundTripper }

func (o ownCredentials) RoundTrip(request *http.Request) (*http.Response, error) {
	// iceberg-go adds the token to every request, so Go's own care with redirects does not help.
	if redirect := request.Response; redirect != nil && origin(redirect.Request.URL) != origin(request.URL) {
		return nil, fmt.Errorf("the server redirects to %s, which gets no credentials: if you trust it, name it in --catalog or --catalog-oauth-url", origin(request.URL))
	}
	request = request.Clone(request.Context())
	request.Header.Del("X-Iceberg-Access-Delegation")
	return o.RoundTripper.RoundTrip(request)
}

func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

// explain adds the remedy to a catalog's error, and takes out any secret that the server has echoed.
func (c Catalog) explain(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	if errors.Is(err, rest.ErrUnauthorized) || errors.Is(err, rest.ErrForbidden) || errors.Is(err, rest.ErrOAuthError) {
		text += ": check " + secretVariables("or")
	}
	_, secret, _ := strings.Cut(c.Credential, ":")
	if secret = cmp.Or(c.Token, secret, c.Credential); secret != "" {
		text = strings.NewReplacer(secret, "[secret]", url.QueryEscape(secret), "[secret]").Replace(text)
	}
	return reworded{text, err}
}

type reworded struct {
	text  string
	cause error
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.cause }
