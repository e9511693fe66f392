package docker

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/mount"
)

// settingNames gives the commonest of Docker's fields the names that Compose files use.
var settingNames = map[string]string{
	"Cmd": "command", "Entrypoint": "entrypoint", "User": "user", "WorkingDir": "working_dir", "Healthcheck": "healthcheck",
	"Hostname": "hostname", "PortBindings": "ports", "ExposedPorts": "ports", "RestartPolicy": "restart", "Memory": "mem_limit",
	"NanoCpus": "cpus", "LogConfig": "logging", "StopTimeout": "stop_grace_period", "StopSignal": "stop_signal", "Tmpfs": "tmpfs",
	"ExtraHosts": "extra_hosts",
}

// Settings spells out what the owner chose, apart from the image, by name. It is equal for two containers
// that Compose made from the same files, and for their replacements. The values hold secrets.
func (m Model) Settings(env map[string]*string) map[string]string {
	b, settings := m.blueprint(env), map[string]string{}
	for name, value := range envMap(b.config.Env) {
		if name != "affinity:container" { // Compose 1 adds it when it recreates a container
			settings["variable "+name] = value
		}
	}
	for name, value := range b.config.Labels {
		if !strings.HasPrefix(name, composePrefix) && !strings.HasPrefix(name, "sluice.") {
			settings["label "+name] = value
		}
	}
	for _, point := range m.Info.Mounts {
		if point.Type != mount.TypeTmpfs && !m.container().anonymous(point.Destination) {
			settings["mount "+point.Destination] = fmt.Sprint(cmp.Or(point.Name, point.Source), point.RW)
		}
	}
	for _, spec := range b.host.Mounts {
		if spec.Type == mount.TypeTmpfs {
			settings["mount "+path.Clean(spec.Target)] = asText(spec)
		}
	}
	for _, a := range b.networks {
		aliases := slices.DeleteFunc(a.settings.Aliases, func(alias string) bool { return alias == m.container().OwnName() })
		settings["network "+a.network] = asText(slices.Compact(slices.Sorted(slices.Values(aliases)))) + asText(a.settings.IPAMConfig)
	}
	for _, file := range m.Files {
		settings["file "+file.Path] = asText(file)
	}
	settings["post_start"], settings["pre_stop"] = asText(m.Extras.PostStart), asText(m.Extras.PreStop)

	// What has been dealt with above is cleared, and each remaining field stands for itself.
	b.config.Env, b.config.Labels, b.config.Image, b.config.Volumes = nil, nil, "", nil
	b.host.Binds, b.host.Mounts, b.host.VolumesFrom, b.host.NetworkMode = nil, nil, nil, ""
	b.host.ExtraHosts = slices.Sorted(slices.Values(b.host.ExtraHosts))
	b.host.Links = slices.Sorted(slices.Values(b.host.Links))
	fields := map[string]json.RawMessage{}
	_ = json.Unmarshal([]byte(asText(b.config)), &fields) // it has just been encoded
	_ = json.Unmarshal([]byte(asText(b.host)), &fields)
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		settings[cmp.Or(settingNames[field], field)] += asText(fields[field])
	}
	maps.DeleteFunc(settings, func(name, value string) bool { return value == "" && !strings.HasPrefix(name, "variable ") })
	return settings
}

// asText encodes a value. The engine spells "nothing" in several ways, which all come out empty.
func asText[T any](value T) string {
	encoded, _ := json.Marshal(value) // all of these came from JSON
	if slices.Contains([]string{"null", "[]", "{}", `""`, "0", "false"}, string(encoded)) {
		return ""
	}
	return string(encoded)
}

// Differences names the settings that two results of Settings disagree on, without their values.
func Differences(a, b map[string]string) (names []string) {
	for _, name := range slices.Concat(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b))) {
		x, inA := a[name]
		y, inB := b[name]
		if inA != inB || x != y {
			names = append(names, name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
