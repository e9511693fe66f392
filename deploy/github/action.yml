name: Sluice release
description: Release a service through a canary, wait for the verdict, and fail the job unless it is promoted.

inputs:
  url:
    description: The address of sluiced, such as https://sluice.example.com:8090.
    required: true
  token:
    description: A token with the scope release:start.
    required: true
  service:
    description: The service's name in sluice.yaml.
    required: true
  image:
    description: The image to release. It may be left out when only variables change.
  env:
    description: Variables to change, one NAME=VALUE to a line.
  version:
    description: The version's name, if not the image's tag.
  plan:
    description: The plan, if not the service's own.
  ref:
    description: The ref of the GitHub deployment, if not this run's commit.
  deployment-id:
    description: An existing GitHub deployment to report to.
  migration:
    description: Declares a schema change, compatible or breaking.
  changes:
    description: Routes whose responses are meant to change, one to a line, such as POST /checkout.
  if-busy:
    description: What to do while another release of the service runs, wait, fail or replace.
    default: wait
  ca-certificate:
    description: The PEM certificate of a private authority that signed sluiced's.

outputs:
  release:
    description: The release's ID.
    value: ${{ steps.release.outputs.release }}
  outcome:
    description: One of promoted, unchanged, rolled-back, refused, inconclusive, failed and cancelled.
    value: ${{ steps.release.outputs.outcome }}
  version:
    description: The name that the version was given.
    value: ${{ steps.release.outputs.version }}
  url:
    description: The release's page.
    value: ${{ steps.release.outputs.url }}

runs:
  using: composite
  steps:
    # Inputs travel as variables. Written into the script, a branch name could run as shell code.
    - id: release
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/release.sh"
      env:
        SLUICE_URL: ${{ inputs.url }}
        SLUICE_TOKEN: ${{ inputs.token }}
        INPUT_SERVICE: ${{ inputs.service }}
        INPUT_IMAGE: ${{ inputs.image }}
        INPUT_ENV: ${{ inputs.env }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_PLAN: ${{ inputs.plan }}
        INPUT_REF: ${{ inputs.ref }}
        INPUT_DEPLOYMENT_ID: ${{ inputs.deployment-id }}
        INPUT_MIGRATION: ${{ inputs.migration }}
        INPUT_CHANGES: ${{ inputs.changes }}
        INPUT_IF_BUSY: ${{ inputs.if-busy }}
        INPUT_CA_CERTIFICATE: ${{ inputs.ca-certificate }}
