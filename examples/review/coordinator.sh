#!/bin/sh
# Dispatches worker.sh with A, B and C, gives it D while it runs, and prints the inspector's table.
#
#   coordinator.sh recorded   [RUN FLAGS]   D is supplied in a recorded follow-up
#   coordinator.sh unrecorded [RUN FLAGS]   D is passed on with no handoff
#   coordinator.sh overclaim  [RUN FLAGS]   as recorded, but the worker claims to have read C
#
# The task's id is the scenario's name. It goes to SIDELIGHT_STORE if that is set, or else to a scratch store.
set -eu

scenario=${1:-}
case $scenario in
recorded | unrecorded | overclaim) shift ;;
*) echo "usage: $0 recorded|unrecorded|overclaim [RUN FLAGS]" >&2 && exit 2 ;;
esac

here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export SIDELIGHT="${SIDELIGHT:-sidelight}" SIDELIGHT_STORE="${SIDELIGHT_STORE:-$scratch/store}"

mkdir "$scratch/work"
cd "$scratch/work"
printf '# Study\n\n## Methods\nTwo groups of 40.\nSix weeks each.\n\n## Results\nNo difference.\n' >A.md
printf 'group,score\none,7.1\ntwo,7.2\n' >B.csv
printf '# Budget\n\nNot part of the review.\n' >C.md
printf '# Correction\n\nThe second group had 38 members.\n' >D.md
# Under sudo the worker would run as the caller, who cannot read these.
unset SUDO_UID

# Sidelight delivers nothing. The worker is told more on descriptor 3: had anything come on its standard input,
# that might have been C's text, and its false claim would stay unchecked.
mkfifo ../to-worker ../from-worker
TOLD_ON=3 "$SIDELIGHT" run --quiet --id "$scenario" --input A.md --input B.csv --input C.md \
    --message "Review the methods in A.md, and check that B.csv is intact." "$@" \
    -- sh "$here/worker.sh" "$scenario" </dev/null 3<../to-worker >../from-worker &
run=$!
exec 3>../to-worker 4<../from-worker

read -r _ <&4
if [ "$scenario" != unrecorded ]; then
    "$SIDELIGHT" handoff "$scenario" --input D.md --message "Also check D.md."
fi
echo D.md >&3
wait "$run"

"$SIDELIGHT" inspect "$scenario"
