# Triages one report, in a pipeline that is started with the variable REPORT_BASE64.
# Add this to .gitlab-ci.yml:
#
#   include:
#     - local: .gitlab/ci/triage.yml
#
# Use it in a private project only: a pipeline's variables and log tell of an unfixed vulnerability.
# It needs:
#   a runner tagged "ecluse", with ecluse and Claude Code, where `ecluse canary` passes
#   the CI/CD variables ANTHROPIC_BASE_URL, ANTHROPIC_MODEL, ANTHROPIC_DEFAULT_HAIKU_MODEL and,
#     masked, ANTHROPIC_AUTH_TOKEN, or ANTHROPIC_API_KEY for Anthropic itself
#
# The report comes as base64 because GitLab would expand any $NAME in its text, secrets included.
triage:
  tags: [ecluse]
  timeout: 30m
  needs: []
  rules:
    - if: $REPORT_BASE64 && $CI_PROJECT_VISIBILITY == "private"
  script:
    - folder=$(mktemp -d)
    - trap 'rm -r "$folder"' EXIT
    - printenv REPORT_BASE64 | base64 -d >"$folder/report"
    - unset REPORT_BASE64
    - ecluse triage "$folder/report" --out triage-result
  artifacts:
    access: developer
    expire_in: 7 days
    paths: [triage-result]
