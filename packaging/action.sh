#!/usr/bin/env bash
# The work of action.yml: runs `check` on a diff, annotates its lines, writes the job's summary, and exits with check's status.
set -euo pipefail

# The checkout may be a merge, or the base. Annotations stand on the lines of the pull request's own head.
pull_request_diff() {
    local head
    if [ -z "${GITHUB_BASE_REF:-}" ]; then
        echo "This job is not for a pull request, so give the action a diff, such as HEAD~1." >&2
        return 2
    fi
    head=$(jq --raw-output --exit-status .pull_request.head.sha "$GITHUB_EVENT_PATH") || return 2
    if ! git cat-file -e "$head^{commit}" 2>/dev/null; then
        echo "The checkout lacks the pull request's head, $head. Give actions/checkout that 'ref', and 'fetch-depth: 0'." >&2
        return 2
    fi
    if ! git merge-base "origin/$GITHUB_BASE_REF" "$head" >/dev/null; then
        echo "The checkout lacks the history of $GITHUB_BASE_REF. Give actions/checkout 'fetch-depth: 0'." >&2
        return 2
    fi
    echo "origin/$GITHUB_BASE_REF...$head"
}

check() {
    local diff=$INPUT_DIFF source sources=() status=0
    if [ -z "$diff" ]; then diff=$(pull_request_diff) || return 2; fi
    local flags=(--diff="$diff")
    if [ -n "$INPUT_FAIL_UNDER" ] && ! $only_reports; then flags+=(--fail-under="$INPUT_FAIL_UNDER"); fi
    if [ -n "$INPUT_STORE" ]; then flags+=(--store="$INPUT_STORE"); fi
    while read -r source; do
        if [ -n "$source" ]; then sources+=("$source"); fi
    done <<<"$INPUT_SOURCE"
    sidelight check "${flags[@]}" --format=markdown -- "${sources[@]}" >"$report" || status=$?
    if [ "$status" -le 1 ]; then
        sidelight check "${flags[@]}" --format=github -- "${sources[@]}" 2>/dev/null || true
    fi
    return "$status"
}

work=$(mktemp -d "$RUNNER_TEMP/sidelight.XXXXXX")
report=$work/report.md
only_reports=false
if [[ $INPUT_FAIL_UNDER =~ ^\ *0+([.,]0*)?\ *%?\ *$ ]]; then only_reports=true; fi
status=0
: >"$report"
check 2>"$work/messages" || status=$?
cat "$work/messages" >&2

if [ "$status" = 1 ] && $only_reports; then
    status=0
    printf '\nThis job only reports, because its fail-under is 0.\n' >>"$report"
elif [ "$status" -gt 1 ]; then
    printf '\n**This check failed: the review could not be checked.**\n\n' >>"$report"
    sed 's/^/    /' "$work/messages" >>"$report"
fi
cat "$report" >>"$GITHUB_STEP_SUMMARY"
echo "report=$report" >>"$GITHUB_OUTPUT"
exit "$status"
