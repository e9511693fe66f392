package harness

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// Postgres is Debian's PostgreSQL on loopback, with its data in a temporary directory.
type Postgres struct {
	t         T
	bin, url  string
	databases int
}

// StartPostgres starts a server, which is stopped when the test ends.
func StartPostgres(t T) *Postgres {
	t.Helper()
	bins, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is valid
	Must(t, Unless(len(bins) > 0, "PostgreSQL is not installed; run: test/packages postgresql"))
	dir, address := TempDir(t), FreeAddress(t)
	p := &Postgres{t: t, bin: filepath.Dir(bins[len(bins)-1]), url: "postgres://sluice@" + address + "/"}
	var as []string
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		const nobody = 65534
		Must(t, os.Chown(dir, nobody, nobody))
		as = []string{"setpriv", fmt.Sprint("--reuid=", nobody), fmt.Sprint("--regid=", nobody), "--clear-groups"}
	}
	made := Run(t, dir, nil, slices.Concat(as, []string{p.bin + "/initdb", "--username=sluice", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync", dir})...)
	Must(t, Unless(made.Code == 0, "initdb: %s", made.Output()))
	host, port, _ := net.SplitHostPort(address)
	server := NewProcess(t, "", slices.Concat(as, []string{p.bin + "/postgres", "-D", dir, "-h", host, "-p", port, "-k", ""})...)
	t.Cleanup(func() { server.end(syscall.SIGQUIT) }) // unlike a kill, this ends its children too
	server.Start()
	Eventually(t, func() error {
		ready := Run(t, dir, nil, p.bin+"/pg_isready", "--dbname="+p.url+"postgres")
		return Unless(ready.Code == 0, "%s", ready.Output())
	})
	return p
}

// NewDatabase makes an empty database, and returns its URL.
func (p *Postgres) NewDatabase() string {
	p.t.Helper()
	p.databases++
	name := fmt.Sprint("ledger", p.databases)
	made := Run(p.t, "", nil, p.bin+"/createdb", "--maintenance-db="+p.url+"postgres", name)
	Must(p.t, Unless(made.Code == 0, "createdb: %s", made.Output()))
	return p.url + name
}
