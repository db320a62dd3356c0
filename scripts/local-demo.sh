#!/usr/bin/env bash
# A first run without any key: a small model on this machine leads a team of two.
# OMNI names the binary to use (default: build this checkout); PORT, the model server's (default: a free one).
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/local-model/serve.sh --install
if [ -n "${OMNI:-}" ]; then
  omni() { "$OMNI" "$@"; }
else
  command -v cargo >/dev/null || { echo "This needs Rust, to build omni: https://rustup.rs" >&2; exit 2; }
  cargo build --locked --bin omni
  omni() { cargo run --quiet --locked --bin omni -- "$@"; }
fi

# Claiming the port first keeps the demo from talking to some other server.
PORT=$(python3 -c 'import socket, sys; print(socket.create_server(("127.0.0.1", int(sys.argv[1]))).getsockname()[1])' \
  "${PORT:-0}" 2>/dev/null) || { echo "Cannot listen on port ${PORT:-0}. Set PORT to a free one." >&2; exit 2; }
work=$(mktemp -d)
export PORT OMNI_STATE_DIR=$work/state
unset OMNI_MODEL
mkdir "$work/workspace"

echo "Starting the model server on port $PORT" >&2
scripts/local-model/serve.sh >"$work/server.log" 2>&1 &
server=$!
trap 'kill "$server" 2>/dev/null || true; wait "$server" || true; rm -rf "$work"' EXIT
until curl -fs --noproxy '*' -o /dev/null "http://127.0.0.1:$PORT/health"; do
  kill -0 "$server" 2>/dev/null || { echo "The model server stopped:"; tail -n 20 "$work/server.log"; exit 1; } >&2
  sleep 0.2
done

# The manager must ask before it delegates. Without a terminal there is nobody to ask.
if [ -t 2 ]; then approvals=ask; else approvals=approve; fi
task="What is the capital of Portugal?"
printf '\n$ omni run "%s"\n' "$task" >&2
omni run --team "$PWD/scripts/local-model/agents.yaml" -C "$work/workspace" --approvals "$approvals" --no-stdin "$task"
printf '\n$ omni trace --steps\n' >&2
omni trace --steps -C "$work/workspace"
printf '\nThis model only shows the machinery. For real work, use Ollama or a key: see README.md.\n' >&2
