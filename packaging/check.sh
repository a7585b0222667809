#!/bin/sh
# Installs the last commit by each of the manual's commands, and runs the demo where there is no checkout.
# It needs root, and removes the Debian package again.
set -eu
repository=$(cd "$(dirname "$0")/.." && pwd)
if dpkg-query --show --showformat '${db:Status-Status}' sidelight 2>/dev/null | grep -qx installed; then
    echo "the package sidelight is installed, and this would replace it" >&2 && exit 1
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"; dpkg --purge sidelight >/dev/null 2>&1' EXIT
export CARGO_INSTALL_ROOT="$scratch/cargo" CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$repository/target/packaging}"
mkdir "$scratch/elsewhere"

# Follows the Nth block of commands to install on a page, and then tries the program that it should have left.
follow() {
    page=$1 number=$2 program=$3
    test ! -e "$program"
    git clone --quiet "$repository" "$scratch/checkout"
    commands=$(awk -v wanted="$number" '/^```/ { on = $0 == "```sh install" && ++seen == wanted; next } on' \
        "$scratch/checkout/$page")
    (cd "$scratch/checkout" && PATH=$CARGO_INSTALL_ROOT/bin:$PATH TMPDIR=$scratch sh -exc "$commands")
    rm -rf "$scratch/checkout"
    (cd "$scratch/elsewhere" && env -i HOME="$PWD" PATH=/usr/bin:/bin "$program" demo) >"$scratch/demo"
    grep 'unrecorded_handoff  D.md' "$scratch/demo"
    rm -rf "$CARGO_INSTALL_ROOT"
}

follow README.md 1 "$CARGO_INSTALL_ROOT/bin/sidelight"
follow docs/install.md 1 "$CARGO_INSTALL_ROOT/bin/sidelight"
follow docs/install.md 3 "$CARGO_INSTALL_ROOT/bin/sidelight"
follow docs/install.md 2 /usr/bin/sidelight

# A container's dpkg may be set to leave man pages out, so these are looked for in the package.
dpkg-deb --extract "$(find "$CARGO_TARGET_DIR/debian" -name '*.deb' -newer "$scratch/elsewhere")" "$scratch/deb"
MANPATH=$scratch/deb/usr/share/man man sidelight-run | grep -e --require-observer
for completions in bash-completion/completions/sidelight zsh/vendor-completions/_sidelight \
    fish/vendor_completions.d/sidelight.fish; do
    grep --quiet older-than "/usr/share/$completions"
done
