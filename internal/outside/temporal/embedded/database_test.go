package embedded

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"sluice/internal/release"

	"sluice/internal/outside/sqlitefile"
)

var writeSample = flag.Bool("write-sample", false, "write the sample of the current format")

var (
	samplePath    = fmt.Sprintf("testdata/format-%d.db.gz", format)
	sampleRequest = release.Request{Service: "checkout", Image: "shop/checkout:2", Actor: "sample"}
)

const sampleWorkflow = "checkout/sample"

func unpack(t *testing.T, sample string) (dir string) {
	packed, err := os.ReadFile(sample)
	require.NoError(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	content, err := io.ReadAll(reader)
	require.NoError(t, err)
	dir = t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, File), content, 0o600))
	return dir
}

func packSample(t *testing.T) {
	dir := t.TempDir()
	s := run(t, options(t, dir))
	_, err := s.client.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: sampleWorkflow, TaskQueue: release.TaskQueue}, release.WorkflowName, sampleRequest)
	require.NoError(t, err)
	s.stop()
	content, err := os.ReadFile(filepath.Join(dir, File))
	require.NoError(t, err)
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err = writer.Write(content)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	require.NoError(t, os.WriteFile(samplePath, packed.Bytes(), 0o600))
}

func TestEverySampleFinishesItsRelease(t *testing.T) {
	if *writeSample {
		packSample(t)
	}
	t.Parallel()
	samples, err := filepath.Glob("testdata/format-*.db.gz")
	require.NoError(t, err)
	require.Contains(t, samples, samplePath)
	for _, sample := range samples {
		ctx, c := t.Context(), run(t, options(t, unpack(t, sample))).client
		require.NoError(t, c.Signal(ctx, sampleWorkflow, "", release.SignalAbort, release.Command{Actor: "ops"}))
		var actors []string
		require.NoError(t, c.GetWorkflow(ctx, sampleWorkflow, "").Get(ctx, &actors))
		assert.Equal(t, []string{"sample", "ops"}, actors)
	}
}

func TestTheServersSchemaIsThatOfTheSample(t *testing.T) {
	t.Parallel()
	schemaIn := func(dir string) (statements string) {
		path := filepath.Join(dir, File)
		require.NoError(t, prepareDatabase(t.Context(), path))
		require.NoError(t, sqlitefile.Use(path, func(db *sql.DB) error {
			return db.QueryRowContext(t.Context(), "SELECT group_concat(sql, char(10) ORDER BY name) FROM sqlite_master").Scan(&statements)
		}))
		return statements
	}
	assert.Equal(t, schemaIn(unpack(t, samplePath)), schemaIn(t.TempDir()),
		"Temporal's schema has changed: raise format, migrate older files, and add a sample with -write-sample")
}

func TestAnUnknownFileIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	for stamp, want := range map[int]string{format + 1: "Run the newer sluiced", 0: "not written by sluiced"} {
		dir := unpack(t, samplePath)
		path := filepath.Join(dir, File)
		require.NoError(t, execute(t.Context(), path, fmt.Sprintf("PRAGMA user_version = %d", stamp)))
		before, err := os.ReadFile(path)
		require.NoError(t, err)
		_, err = Start(t.Context(), options(t, dir))
		require.ErrorContains(t, err, want)
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(before, after))
	}
}
