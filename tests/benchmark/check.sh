#!/bin/sh
# Checks that the benchmark still runs, and that it refuses a Sidelight which loses opens. No time counts here.
# It is not among the tests because fatrace hears, and opens, the files of whatever runs beside it.
set -eu
REAL=$(realpath "$1")
export REAL
cd "$(dirname "$0")/../.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

manual=$(grep 'python3 tests/benchmark' docs/performance.md | sed "s|target/release/sidelight|$REAL|")
sh -c "$manual --rounds 1 --scale 0.001 \
    scan processes swarm bystander start seal-file seal-folder read inserts inspect list lookups memory export reopen stall \
    large-transcript subagents prompts calls stop sessions check-growth notice"

cat >"$scratch/lossy" <<'SCRIPT'
#!/bin/sh
shift
exec "$REAL" run --watch tree/0/0 "$@"
SCRIPT
chmod +x "$scratch/lossy"
python3 tests/benchmark "$scratch/lossy" --rounds 1 --scale 0.001 scan 2>&1 | grep 'does not count: sidelight lost 70 of 90'
