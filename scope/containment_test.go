package scope

import (
	"net/url"
	"path"
	"strings"
	"testing"
)

func allowsString(s Scope, text string) bool {
	return s.Allows("t", []byte(`{"x":`+stringValue(text)+`}`)) == nil
}

var containmentCases = []struct {
	constraint       string
	allowed, refused []string
}{
	{
		under("/data"),
		[]string{"/data", "/data/", "/data/f", "/data//a/./b", "/data/a/../f", "/data/..f", "/data/a b/é:1", "/data/%2e%2e"},
		[]string{
			"", "/", "data/f", "./data", "~/data", " /data", "/data-x/f", "/Data/f", "/data/../x", "/data/a/../..",
			"/data/f\x00", `/data/..\x`, "//data/f", "/data/.. /x", "/data/..\n", `/data/.."`, "/data/.../x", "/data/. /../x", "C:/data/f",
		},
	},
	{under("/"), []string{"/", "/etc", "/.."}, []string{"", "etc", "//host/share", `C:\`}},
	{
		under(`C:\data`),
		[]string{`C:\data`, `c:/data/f`, `C:\data\a\..\f`, `C:\data\console.txt`},
		[]string{
			`C:data\f`, `\data\f`, `D:\data\f`, `C:\data-x`, `C:\data\..\x`, `C:\data\.. \x`, `\\?\C:\data\f`,
			`C:\data\f:stream`, `C:\data\NUL`, `C:\data\com1.txt`,
		},
	},
	{
		at("https://a.test/v1"),
		[]string{
			"https://a.test/v1", "https://a.test/v1/", "HTTPS://A.TEST:443/v1/x", "https://a.test/v1/a%20b/%C3%A9.txt",
			"https://a.test/v1?to=me@b.test&up=../ é", "https://a.test/v1/@me#top",
		},
		[]string{
			"http://a.test/v1", "https://a.test:8443/v1", "https://a.test:/v1", "https://a.test:0443/v1", "https://a.test:65979/v1",
			"https://a.test./v1", "https://a.test.b.test/v1", "https://xa.test/v1", "https://%61.test/v1", "https://a。test/v1",
			"https://a.test/v10", "https://a.test/V1", "https://a.test/", "https://a.test?/v1",
			"https://me@a.test/v1", "https://a.test@b.test/v1", `https://a.test\@b.test/v1`,
			"//a.test/v1", "/v1", "https:a.test/v1", "https:/a.test/v1", "https:///a.test/v1", " https://a.test/v1",
			"https://a.test/v1/../x", "https://a.test/v1/./x", "https://a.test/v1/%2e%2E/x", "https://a.test/v1/.%2e/x",
			"https://a.test/v1/%252e%252e/x", "https://a.test/v1/%c0%ae%c0%ae/x", "https://a.test/v1/..;/x", "https://a.test/v1/..%3f",
			"https://a.test/v1/..%2fx", "https://a.test/v1/..%5cx", `https://a.test/v1/..\x`, "https://a.test/v1/.\t./x",
			"https://a.test/v1/.. ", "https://a.test/v1/．．/x", "https://a.test/v1/%00", "https://a.test/v1/%zz", "https://a.test/v1?\r\nHost: b",
		},
	},
	{
		at("https://a.test"),
		[]string{
			"https://a.test", "https://a.test?q=1", "https://a.test/#@b.test",
			"https://a.test/wiki/Zürich", "https://a.test/my file", "https://a.test/projects/a%2Fb", "https://a.test/100%25", "https://a.test/%E9",
		},
		[]string{
			"https://a.test#@b.test", "https://a.test?@b.test", "https://a.test//b.test", "https://a.test/%2fb.test", `https://a.test/\b.test`,
			"https://a.test/.//b.test", "https://a.test/x/%2E%2e//b.test", "https://a.test/\t/b.test", "https://a.test /x", "https://b.test/é",
		},
	},
	{at("s3://bucket"), []string{"s3://bucket/f"}, []string{"s3://bucket/..%2fother", "s3://bucket/%252e%252e/other"}},
	{at("http://[::1]:8080"), []string{"http://[::1]:8080/x"}, []string{"http://[::1]/x", "http://[::1%25lo]:8080/x"}},
	{at("s3://Bucket/in"), []string{"S3://Bucket/in/f"}, []string{"s3://bucket/in/f"}},
	{at("file:///srv"), []string{"file:///srv/f"}, []string{"file://host/srv/f", "file:////srv/f", "file:///srv/../etc"}},
}

func TestContainment(t *testing.T) {
	for _, c := range containmentCases {
		s := single(t, c.constraint)
		for _, name := range c.allowed {
			if !allowsString(s, name) {
				t.Errorf("%s refuses %q", s.Describe("t"), name)
			}
		}
		for _, name := range c.refused {
			if allowsString(s, name) {
				t.Errorf("%s allows %q", s.Describe("t"), name)
			}
		}
	}
}

// FuzzContainment holds both constraints to the standard library's reading of what they allow.
func FuzzContainment(f *testing.F) {
	for _, c := range containmentCases {
		for _, name := range append(c.allowed, c.refused...) {
			f.Add(name)
		}
	}
	files, site := single(f, under("/data")), single(f, at("https://a.test/v1"))
	f.Fuzz(func(t *testing.T, name string) {
		if allowsString(files, name) && !strings.HasPrefix(path.Clean(name)+"/", "/data/") {
			t.Errorf("allowed the path %q", name)
		}
		if !allowsString(site, name) {
			return
		}
		withoutFragment, _, _ := strings.Cut(name, "#")
		u, err := url.Parse(withoutFragment)
		if err != nil || u.Scheme != "https" || u.User != nil || !strings.EqualFold(strings.TrimSuffix(u.Host, ":443"), "a.test") ||
			!strings.HasPrefix(path.Clean(u.Path)+"/", "/v1/") {
			t.Errorf("allowed the URL %q, which reads as %#v (%v)", name, u, err)
		}
	})
}
