package hysds

import (
	"slices"
	"strings"
)

// outline is a publish location without its patterns, which are too slow to try at every level of every URL.
type outline struct {
	prefix string
	levels int
}

// outlines are keyed by the first folder of their prefix, with its slash, or by "" if they have none.
type outlines map[string][]outline

func outlinesOf(locations []*Location) outlines {
	all := outlines{}
	for _, location := range locations {
		own, first := outline{location.prefix, len(location.segments)}, firstFolder(location.prefix)
		if !location.browse && !slices.Contains(all[first], own) {
			all[first] = append(all[first], own)
		}
	}
	return all
}

func firstFolder(path string) string { return path[:strings.IndexByte(path, '/')+1] }

// AppendFolders adds to folders every dataset folder that a path ends in, or ends in a key of, whatever comes before it.
// It goes by each location's fixed prefix and depth, so it may add folders that are no datasets.
func (l *Layout) AppendFolders(folders []string, path string) []string {
	atTheTop := l.outlines[""]
	for {
		folders = appendOutlined(folders, atTheTop, path)
		first := firstFolder(path)
		if first == "" {
			return folders
		}
		folders = appendOutlined(folders, l.outlines[first], path)
		path = path[len(first):]
	}
}

func appendOutlined(folders []string, candidates []outline, path string) []string {
	for _, candidate := range candidates {
		if folder, fits := candidate.cut(path); fits {
			folders = append(folders, folder)
		}
	}
	return folders
}

// cut returns the start of path that has the outline.
func (o outline) cut(path string) (folder string, fits bool) {
	rest, more := strings.CutPrefix(path, o.prefix)
	for range o.levels {
		if !more {
			return "", false
		}
		_, rest, more = strings.Cut(rest, "/")
	}
	return strings.TrimSuffix(path[:len(path)-len(rest)], "/"), true
}
