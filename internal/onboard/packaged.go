package onboard

// Where the .deb and the .rpm put things, and where their units look.
const (
	PackagedImage = "/usr/share/sluice/sluice-gateway.tar.gz"
	UnitConfig    = "/etc/sluice/sluice.yaml"
	unitDataDir   = "/var/lib/sluice"
)

// UnderSystemd reports whether the package's units can run the proposal as it is.
func (p *Proposal) UnderSystemd() bool {
	return p.Packaged && p.ConfigFile == UnitConfig && p.DataDir == unitDataDir
}

// Sluice is the command for the CLI, which must be able to read its token.
func (p *Proposal) Sluice() string {
	if p.UnderSystemd() {
		return "sudo sluice"
	}
	return "sluice"
}

// Image is the path of the gateway's image, or "" without the package.
func (p *Proposal) Image() string {
	if p.Packaged {
		return PackagedImage
	}
	return ""
}
