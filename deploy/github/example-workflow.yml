# Copy this to .github/workflows/release.yml, and put your own copy of Sluice in place of OWNER/sluice.
name: Release

on:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  # The job names no environment. That would add a second deployment beside the one that sluiced reports to.
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    env:
      IMAGE: registry.example.com/shop/checkout:${{ github.sha }}
    steps:
      - uses: actions/checkout@v4

      - name: Build and push
        env:
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login registry.example.com --username ci --password-stdin <<<"$PASSWORD"
          docker build --tag "$IMAGE" .
          docker push "$IMAGE"

      # Leave this step out if sluiced listens with TLS on an address that the runner can reach.
      - name: Open a tunnel to sluiced
        env:
          KEY: ${{ secrets.SLUICE_SSH_KEY }}
          KNOWN_HOSTS: ${{ vars.SLUICE_KNOWN_HOSTS }}
        run: |
          install -m 600 /dev/stdin "$RUNNER_TEMP/key" <<<"$KEY"
          echo "$KNOWN_HOSTS" >"$RUNNER_TEMP/known_hosts"
          ssh -fN -i "$RUNNER_TEMP/key" -o UserKnownHostsFile="$RUNNER_TEMP/known_hosts" \
            -o ExitOnForwardFailure=yes -o ServerAliveInterval=30 -L 8090:127.0.0.1:8090 tunnel@shop.example.com

      - uses: OWNER/sluice/deploy/github@main
        with:
          url: http://127.0.0.1:8090
          token: ${{ secrets.SLUICE_TOKEN }}
          service: checkout
          image: ${{ env.IMAGE }}
