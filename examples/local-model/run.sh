#!/usr/bin/env bash
# Gives two files to a small agent on a local model, under `sidelight run`, and prints what Sidelight found.
#   run.sh MODEL FILE FILE
# MODEL is a name on Hugging Face, such as HuggingFaceTB/SmolLM2-360M-Instruct, a folder, or a GGUF file.
# It needs llama.cpp's `llama-server` and `curl` on the PATH, and `pip install -r requirements.txt`.
# PORT moves the server from port 8089, and SERVER_LOG names a file in which to keep its log.
set -euo pipefail
if [ $# != 3 ]; then
    sed -n '2,/^set /s/^# //p' "$0" >&2
    exit 2
fi
here=$(dirname "$0")
port=${PORT:-8089}
model=$(python3 "$here/prepare.py" "$1" "${XDG_CACHE_HOME:-$HOME/.cache}/sidelight-local-model")
scratch=$(mktemp -d)
log=${SERVER_LOG:-$scratch/server.log}

llama-server --model "$model" --port "$port" --ctx-size 4096 --parallel 1 --verbose >"$log" 2>&1 &
server=$!
trap 'kill "$server" 2>/dev/null; rm -r "$scratch"' EXIT
until curl --silent --fail --noproxy '*' "http://127.0.0.1:$port/health" >/dev/null; do
    if ! kill -0 "$server" 2>/dev/null; then
        tail -n 5 "$log" >&2
        exit 1
    fi
    sleep 0.2
done

id=local-model-$(date +%s)
sidelight run --id "$id" --input "$2" --input "$3" --transcript "$scratch/messages.json" -- \
    python3 "$here/reviewer.py" "http://127.0.0.1:$port" "$scratch/messages.json" "$2" "$3"
sidelight inspect "$id" --all
