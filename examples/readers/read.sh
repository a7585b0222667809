#!/bin/sh
# Reads a summary from standard input, and prints one line. It exits 1 on an error finding, and 2 if the input is cut off.
set -eu

summary=$(cat)
if [ "$(printf '%s\n' "$summary" | tail -n 1)" != SIDELIGHT_END=complete ]; then
    echo "read.sh: the summary is cut off" >&2
    exit 2
fi
eval "$summary"

echo "$SIDELIGHT_ID: $SIDELIGHT_SUPPLIED supplied, coverage $SIDELIGHT_COVERAGE, findings $SIDELIGHT_FINDINGS"
[ $((SIDELIGHT_ERRORS + SIDELIGHT_DESCENDANT_ERRORS)) = 0 ]
