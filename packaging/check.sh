#!/bin/sh
# Installs the last commit by each of the manual's commands, and tries the program where there is no checkout or Rust.
# It needs root, maturin, pipx, uv and lintian, and removes the Debian package again.
set -eu
repository=$(cd "$(dirname "$0")/.." && pwd)
if dpkg-query --show --showformat '${db:Status-Status}' sidelight 2>/dev/null | grep -qx installed; then
    echo "the package sidelight is installed, and this would replace it" >&2 && exit 1
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"; dpkg --purge sidelight >/dev/null 2>&1' EXIT
checkout=$scratch/checkout
installed=$scratch/installed
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$repository/target/packaging}"
export CARGO_INSTALL_ROOT="$installed" PIPX_HOME="$installed/pipx" PIPX_BIN_DIR="$installed/bin" PIPX_MAN_DIR="$installed/man"
export UV_TOOL_DIR="$installed/uv" UV_TOOL_BIN_DIR="$installed/bin" UV_CACHE_DIR="$scratch/uv" UV_PYTHON_DOWNLOADS=never
export XDG_STATE_HOME="$scratch/state" TMPDIR="$scratch"
# Squeezing a program that is not optimised takes long, and shows nothing.
export DPKG_DEB_COMPRESSOR_LEVEL=0
# One clone for all, so that the commands which build in it share one build.
git clone --quiet "$repository" "$checkout"

# Runs the Nth block of commands to install on a page.
follow() {
    echo "--- block $2 of $1, at $(date +%T)"
    commands=$(awk -v wanted="$2" '/^```/ { on = $0 == "```sh install" && ++seen == wanted; next } on' "$checkout/$1")
    test -n "$commands"
    (cd "${3:-$checkout}" && PATH=$installed/bin:$PATH sh -exc "$commands")
}

# Runs `demo` and `coverage` through a command, in an empty folder and environment, and then uninstalls.
try() (
    cd "$(mktemp -d)"
    bare() { env -i HOME="$PWD" PATH=/usr/bin:/bin "$@"; }
    bare "$@" demo --all >demo.txt
    grep 'unrecorded_handoff .*D.md' demo.txt
    grep claim_exceeds_observed demo.txt
    mkdir work && cd work
    printf '%s\n' 'The agent was shown this line.' 'It never saw the second one.' >notes.md
    printf %s '[{"role": "user", "content": "Review it"},
        {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "sh", "arguments": "head -1 notes.md"}}]},
        {"role": "tool", "tool_call_id": "1", "content": "The agent was shown this line.\n"}]' | tr '\n' ' ' >../chat.json
    bare "$@" coverage ../chat.json --path notes.md | grep '1 of 2 lines shown'
    rm -rf "$installed"
)

follow README.md 1
try "$installed/bin/sidelight"

follow docs/start.md 5
try /usr/bin/sidelight
deb=$(find "$CARGO_TARGET_DIR/debian" -name '*.deb' -newer "$checkout/.git/HEAD")
lintian --allow-root --fail-on error "$deb"
# A container's dpkg may be set to leave man pages out, so these are looked for in the package.
dpkg-deb --extract "$deb" "$scratch/deb"
MANPATH=$scratch/deb/usr/share/man man sidelight-run | grep -e --require-observer
for completions in bash-completion/completions/sidelight zsh/vendor-completions/_sidelight \
    fish/vendor_completions.d/sidelight.fish; do
    grep --quiet older-than "/usr/share/$completions"
done
dpkg --purge sidelight

follow docs/start.md 1
mkdir "$scratch/wheel"
cp "$checkout"/dist/*.whl "$scratch/wheel"
wheel=$(echo "$scratch"/wheel/*.whl)
archive=$(cd "$checkout" && packaging/archive.sh "$wheel" "$(rustc --print host-tuple)" "$scratch")
tar -xzf "$archive" -C "$scratch/wheel" --strip-components 1
try "$scratch/wheel/sidelight"
test -s "$scratch/wheel/man/sidelight-run.1"
glibc=$(objdump -T "$scratch/wheel/sidelight" | sed -n 's/.*GLIBC_2\.\([0-9]*\).*/\1/p' | sort -n | tail -1)
if [ "$glibc" -gt 35 ]; then
    echo "the wheel needs glibc 2.$glibc, and Ubuntu 22.04 has 2.35" >&2 && exit 1
fi

# The installers get a PATH with no Rust on it.
(
    mkdir "$scratch/installers"
    for installer in pipx uv uvx; do ln -s "$(command -v "$installer")" "$scratch/installers"; done
    PATH=$scratch/installers:/usr/bin:/bin
    if command -v cargo; then echo "this check needs a machine with no Rust in /usr/bin" >&2 && exit 1; fi
    follow docs/start.md 2 "$scratch/wheel"
    try "$installed/bin/sidelight"
    try "$scratch/installers/uvx" --offline --from "$wheel" sidelight
    # The demo's next command must work once uvx has taken the program off the PATH again.
    TMPDIR=$scratch uvx --offline --from "$wheel" sidelight demo --all | grep ' list --store ' | sh | grep unrecorded
    python3 -m venv "$installed"
    "$installed/bin/pip" install --quiet --no-index "$wheel"
    try "$installed/bin/sidelight"
)

# The wheel and the crate from a git URL, and then the packaged crates.
for block in 3 4; do
    follow docs/start.md "$block"
    try "$installed/bin/sidelight"
done
follow CONTRIBUTING.md 1
try "$installed/bin/sidelight"
echo "--- done at $(date +%T)"
