# Triages one privately reported advisory, when started by hand.
#
# Anyone can read a public repository's logs and artifacts, so run this in a private mirror. It needs:
#   a runner labelled "ecluse", with ecluse, Claude Code and gh, where `ecluse canary` passes
#   the variables ADVISORY_REPOSITORY (owner/name), ANTHROPIC_BASE_URL, ANTHROPIC_MODEL and
#     ANTHROPIC_DEFAULT_HAIKU_MODEL
#   the secret ANTHROPIC_AUTH_TOKEN, or ANTHROPIC_API_KEY for Anthropic itself
#   the secret ADVISORY_TOKEN, which may read that repository's advisories
#
# The report goes from the API straight into a file. Never put its text into an expression or a script.
name: Triage a vulnerability report

on:
  workflow_dispatch:
    inputs:
      advisory:
        description: The advisory's id, as in GHSA-xxxx-xxxx-xxxx
        required: true
        type: string

permissions:
  contents: read

jobs:
  triage:
    runs-on: [self-hosted, ecluse]
    timeout-minutes: 30
    steps:
      - name: Refuse to publish an unfixed vulnerability
        if: ${{ !github.event.repository.private }}
        run: |
          echo "This repository is public, and so are its artifacts. Use a private mirror." >&2
          exit 1
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Fetch the report
        env:
          ADVISORY: ${{ inputs.advisory }}
          ADVISORY_REPOSITORY: ${{ vars.ADVISORY_REPOSITORY }}
          GH_TOKEN: ${{ secrets.ADVISORY_TOKEN }}
        shell: bash
        run: |
          [[ $ADVISORY =~ ^GHSA(-[a-z0-9]{4}){3}$ ]] || { echo "Not an advisory's id." >&2; exit 1; }
          gh api "repos/$ADVISORY_REPOSITORY/security-advisories/$ADVISORY" >"$RUNNER_TEMP/report.json"
      - name: Triage it
        env:
          ANTHROPIC_BASE_URL: ${{ vars.ANTHROPIC_BASE_URL }}
          ANTHROPIC_MODEL: ${{ vars.ANTHROPIC_MODEL }}
          ANTHROPIC_DEFAULT_HAIKU_MODEL: ${{ vars.ANTHROPIC_DEFAULT_HAIKU_MODEL }}
          ANTHROPIC_AUTH_TOKEN: ${{ secrets.ANTHROPIC_AUTH_TOKEN }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: ecluse triage "$RUNNER_TEMP/report.json" --out "$RUNNER_TEMP/triage"
      - uses: actions/upload-artifact@v4
        with:
          name: triage
          path: ${{ runner.temp }}/triage
          retention-days: 7
