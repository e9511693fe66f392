#!/usr/bin/env bash
# The action's one step: turn its inputs into a sluice release.
set -euo pipefail

# The action sits in Sluice's own repository, so the client's source is at hand.
sluice=$(command -v sluice) || {
  sluice=$RUNNER_TEMP/sluice
  CGO_ENABLED=0 GOTOOLCHAIN=auto go build -C "$GITHUB_ACTION_PATH/../.." -buildvcs=false -o "$sluice" ./cmd/sluice
}

if [[ -n $INPUT_CA_CERTIFICATE ]]; then
  export SLUICE_CA_FILE=$RUNNER_TEMP/sluice-ca.pem
  printf '%s\n' "$INPUT_CA_CERTIFICATE" >"$SLUICE_CA_FILE"
fi

flags=(
  --version="$INPUT_VERSION" --plan="$INPUT_PLAN" --ref="$INPUT_REF" --migration="$INPUT_MIGRATION"
  --if-busy="$INPUT_IF_BUSY" --deployment-id="${INPUT_DEPLOYMENT_ID:-0}"
)
while IFS= read -r variable; do
  if [[ -n $variable ]]; then flags+=(--env="$variable"); fi
done <<<"${INPUT_ENV//$'\r'/}"
while IFS= read -r route; do
  if [[ -n $route ]]; then flags+=(--changes="$route"); fi
done < <(tr -d '\r' <<<"${INPUT_CHANGES:-}")

exec "$sluice" release "${flags[@]}" -- "$INPUT_SERVICE" ${INPUT_IMAGE:+"$INPUT_IMAGE"}
