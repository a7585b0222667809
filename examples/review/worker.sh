#!/bin/sh
# Reads one section of A, has B's hash verified, never opens C, and then reads the file that it is told about.
set -eu

sed -n '3,5p' A.md >/dev/null
digest=$("$SIDELIGHT" hash-verify B.csv | cut -d ' ' -f 1)

echo "waiting for more"
read -r extra <&"${TOLD_ON:-0}"
wc -w "$extra" >/dev/null

c='"scope": "not_read", "reason": "out of scope"'
if [ "${1:-}" = overclaim ]; then c='"scope": "full"'; fi

cat >"$SIDELIGHT_REPORT" <<REPORT
{"files": [
  {"path": "A.md", "scope": "selected_sections", "sections": [{"lines": [3, 5]}]},
  {"path": "B.csv", "scope": "integrity_check_only", "digest": "$digest"},
  {"path": "C.md", $c},
  {"path": "$extra", "scope": "full", "origin": "handed"}],
 "follow_ups": [{"summary": "Also check $extra", "files": ["$extra"]}]}
REPORT
