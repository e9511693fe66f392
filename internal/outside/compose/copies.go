package compose

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Copy is a secret or a config that Compose copies into a container when it starts it.
type Copy struct {
	Path     string
	UID, GID int
	Mode     int64

	source fileSource
}

type fileUse struct{ Source, Target, UID, GID, Mode string }

type fileSource struct{ Content, Environment string }

func copies(uses []fileUse, sources map[string]fileSource, directory string) (found []Copy) {
	for _, use := range uses {
		c := Copy{Path: cmp.Or(use.Target, use.Source), source: sources[use.Source]}
		if !path.IsAbs(c.Path) {
			c.Path = path.Join(directory, c.Path)
		}
		c.UID, _ = strconv.Atoi(use.UID) // root is the default
		c.GID, _ = strconv.Atoi(use.GID)
		c.Mode, _ = strconv.ParseInt(cmp.Or(use.Mode, "0444"), 0, 64) // Compose has checked it
		if c.source != (fileSource{}) {
			found = append(found, c)
		}
	}
	return found
}

// Content returns what Compose would write. Its output leaves out a secret's value, so it is asked to interpolate the variable.
func (r Resolved) Content(ctx context.Context, c Copy) (string, error) {
	if c.source.Content != "" {
		return c.source.Content, nil
	}
	question := mapping{"image": node("none"), "environment": node(mapping{"VALUE": node("${" + c.source.Environment + "?}")})}
	document, _ := yaml.Marshal(mapping{"services": node(mapping{"question": node(question)})}) // strings always encode
	output, _, err := r.project.run(ctx, call{args: []string{"config"}, document: document})
	if err != nil {
		return "", err
	}
	var answer struct {
		Services map[string]struct{ Environment map[string]string }
	}
	if yaml.Unmarshal(output, &answer) != nil {
		return "", errors.New("compose config gives no value for " + c.source.Environment)
	}
	return strings.ReplaceAll(answer.Services["question"].Environment["VALUE"], "$$", "$"), nil
}
