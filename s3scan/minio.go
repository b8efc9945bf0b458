package s3scan

import (
	"context"
	"net/http"
	"strings"
)

// isMinIO also knows MinIO behind a proxy that renames the server. Mistaking another store for it costs only requests.
func isMinIO(header http.Header) bool {
	return strings.HasPrefix(header.Get("Server"), "MinIO") || header.Get("X-Xss-Protection") != ""
}

// folderAfter returns the deepest folder that r.after lies in, if that is below the prefix.
func (r request) folderAfter() (string, bool) {
	folder := r.after[:strings.LastIndexByte(r.after, '/')+1]
	return folder, len(folder) > len(r.prefix) && strings.HasPrefix(folder, r.prefix)
}

// fetchByFolder answers r without ever starting inside a folder below the prefix, which MinIO gets wrong. Asked to
// start within v1/, it first walks v1.1/, counts those keys against the page, and then reports the listing complete.
//
// So this lists the rest of the deepest folder, then the rest of its parent, and so on until the page is full.
// It returns no token: each one would make MinIO walk all the rest of the prefix in the background.
func (l *Lister) fetchByFolder(ctx context.Context, r request) (reply, error) {
	var found []Object
	for rest := r; ; {
		step := rest
		folder, nested := rest.folderAfter()
		if nested {
			step.prefix = folder
		}
		answer, err := l.fetchPage(ctx, step)
		if err != nil {
			return reply{}, err
		}
		found = append(found, answer.objects...)
		if answer.truncated || !nested || len(found) >= int(r.limit) {
			whole := reply{objects: found, truncated: answer.truncated || nested}
			return whole, r.check(whole)
		}

		// The first key that can follow the folder is also the only bound that skips it without naming it.
		rest.after = strings.TrimSuffix(folder, "/") + string('/'+1)
		if answer, err = l.fetchPage(ctx, request{prefix: rest.after, limit: 1}); err != nil {
			return reply{}, err
		}
		if len(answer.objects) > 0 && answer.objects[0].Key == rest.after {
			found = append(found, answer.objects[0])
		}
		rest.limit = max(r.limit-int32(len(found)), 1)
	}
}
