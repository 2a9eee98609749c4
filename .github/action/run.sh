#!/usr/bin/env bash
# Audits to SARIF and writes the job's summary. Exits as the diff does on a pull request, else as
# the audit does. action.yml sets the variables.
set -euo pipefail

# GitHub drops a summary of over 1 MiB.
MAX_SUMMARY_BYTES=1000000

fail() {
  echo "::error title=ares::$1" >&2
  exit 2
}
output() { echo "$1=$2" >>"$GITHUB_OUTPUT"; }
in_checkout() { git -C "$checkout" "$@"; }

# What it prints quotes the audited code, which the runner must not take for commands.
unheeded() {
  local token status=0
  token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
  echo "::stop-commands::$token"
  "$@" 2>&1 || status=$?
  echo "::$token::"
  return "$status"
}

# Prints the commit that the change starts from, fetching what a shallow clone lacks.
find_base() {
  local head parents is_shallow
  head=$(in_checkout rev-parse HEAD) || return
  is_shallow=$(in_checkout rev-parse --is-shallow-repository)
  # Read from the object, since a shallow clone's log shows no parents.
  read -ra parents <<<"$(in_checkout cat-file commit "$head" | sed -n '1,/^$/s/^parent //p' | tr '\n' ' ')"
  if [ "${#parents[@]}" -eq 2 ] && [ "${parents[1]}" = "$HEAD_SHA" ]; then
    # GitHub's trial merge. The base branch may have moved on since the event's BASE_SHA.
    in_checkout rev-parse --quiet --verify "$head^" && return
    in_checkout fetch --quiet --no-tags --depth=2 origin "$head" && echo "${parents[0]}"
  else
    in_checkout merge-base "$BASE_SHA" "$head" 2>/dev/null && return
    local fetch=(fetch --quiet --no-tags)
    if [ "$is_shallow" = true ]; then fetch+=(--unshallow); fi
    in_checkout "${fetch[@]}" origin "$BASE_SHA" "$head" && in_checkout merge-base "$BASE_SHA" "$head"
  fi
}

# That event checks out the base and uploads in its name, so the change itself would go unread.
[ "$GITHUB_EVENT_NAME" != pull_request_target ] || fail "run this action on pull_request, not pull_request_target"
[[ $INPUT_NO_IGNORES =~ ^(true|false)$ ]] || fail "no-ignores must be true or false"
[[ $INPUT_ALLOW_LOST_GUARDS =~ ^(true|false)$ ]] || fail "allow-lost-guards must be true or false"
[[ $INPUT_UPLOAD_SARIF =~ ^(true|false)$ ]] || fail "upload-sarif must be true or false"
command -v -- "$INPUT_ARES" >/dev/null || fail "the ares input names no program"
command -v jq >/dev/null || fail "this action needs jq"
[ -d "$INPUT_PATH" ] || fail "path is not a folder; run actions/checkout first"
checkout=$(git -C "$INPUT_PATH" rev-parse --show-toplevel) || fail "path is not in a git checkout"
output checkout "$checkout"

options=("--fail-on=$INPUT_FAIL_ON")
if [ -n "$INPUT_FEATURES" ]; then options+=("--features=$INPUT_FEATURES"); fi
if [ -n "$INPUT_SEMGREP" ]; then options+=("--semgrep=$INPUT_SEMGREP"); fi
if [ "$INPUT_NO_IGNORES" = true ]; then options+=(--no-ignores); fi
audit=(audit)
if [ -n "$INPUT_BASELINE" ]; then audit+=("--baseline=$INPUT_BASELINE"); fi
diff=(diff)
if [ "$INPUT_ALLOW_LOST_GUARDS" = true ]; then diff+=(--allow-lost-guards); fi
ares() { unheeded "$INPUT_ARES" "$@" "${options[@]}" -- "$INPUT_PATH"; }

reports=$(mktemp -d "$RUNNER_TEMP/ares.XXXXXX")
sarif=$reports/ares.sarif summary=$reports/summary.md

status=0
ares "${audit[@]}" --format sarif --output "$sarif" || status=$?
# An upload closes every alert that it lacks, and exit 1 does not say that the audit was complete.
if [ "$status" -le 1 ] && jq -e '.runs[0].invocations[0].executionSuccessful' "$sarif" >/dev/null; then
  output sarif-file "$sarif"
else
  echo "::warning title=ares::The audit failed or is incomplete, so no SARIF is uploaded."
fi

if [ -n "$BASE_SHA" ]; then
  base=$(find_base) || fail "cannot find the base commit; give actions/checkout 'fetch-depth: 0'"
  status=0
  ares "${diff[@]}" --base "$base" --format markdown --output "$summary" || status=$?
elif [ "$status" -ne 2 ]; then
  ares "${audit[@]}" --format markdown --output "$summary" || true
fi

if [ -f "$summary" ]; then
  unheeded cat "$summary"
  head -c "$MAX_SUMMARY_BYTES" "$summary" >>"$GITHUB_STEP_SUMMARY"
  if [ "$(wc -c <"$summary")" -gt "$MAX_SUMMARY_BYTES" ]; then
    printf '\n\nThe report is cut here. The log holds all of it.\n' >>"$GITHUB_STEP_SUMMARY"
  fi
fi

output exit-code "$status"
case $status in
  0) ;;
  1) echo "::error title=ares::A finding is at or above fail-on, or a guard is lost (allow-lost-guards accepts that). See the job's summary." ;;
  3) echo "::error title=ares::The audit is incomplete. See the job's summary." ;;
  *) echo "::error title=ares::ares could not run. See the log." ;;
esac
exit "$status"
