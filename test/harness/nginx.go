package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// StartNginx puts nginx in front of one URL, with a limit on its descriptors, and returns its own URL.
func StartNginx(t T, upstream string, descriptors int) string {
	t.Helper()
	dir, address := TempDir(t), FreeAddress(t)
	Must(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, `daemon off; master_process off; pid nginx.pid; error_log stderr emerg;
events { worker_connections %d; }
http {
	access_log off;
	upstream app { server %s; keepalive 64; }
	server {
		listen %s backlog=4096;
		location = /nginx { return 200; }
		location / { proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection ""; }
	}
}`, descriptors-16, strings.TrimPrefix(upstream, "http://"), address), 0o600))
	NewProcess(t, "http://"+address+"/nginx", "prlimit", fmt.Sprint("--nofile=", descriptors), "nginx", "-p", dir, "-c", "nginx.conf").Start()
	return "http://" + address
}
