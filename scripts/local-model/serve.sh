#!/usr/bin/env bash
# Serves SmolLM2-360M-Instruct as the model "local", with llama.cpp, on loopback.
#
#   serve.sh --install                only fetch what is missing; later runs need no network
#   PORT=8080 serve.sh [ARG...]       the arguments go to llama-server
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
repository=HuggingFaceTB/SmolLM2-360M-Instruct
cache=${XDG_CACHE_HOME:-$HOME/.cache}/omni-local-model
model=$cache/${repository##*/}-Q8_0.gguf

fail() {
  printf '%s\n' "$@" >&2
  exit 2
}

install_server() {
  command -v micromamba >/dev/null || fail \
    "This needs llama.cpp's llama-server, or micromamba to install it with. Install one of them:" \
    "  llama.cpp    brew install llama.cpp, or https://github.com/ggml-org/llama.cpp/releases" \
    "  micromamba   https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
  echo "Installing llama.cpp in $cache" >&2
  rm -rf "$cache/env"
  # With HOME moved, micromamba does not register the environment in ~/.conda.
  HOME=$cache MAMBA_ROOT_PREFIX=$cache/mamba micromamba create -q -y -p "$cache/env" \
    --override-channels -c conda-forge 'llama.cpp=9222=cpu*' >&2
  touch "$cache/env/.installed"
}

# A subshell, so that the trap cleans up before the server replaces this process.
install_model() (
  command -v curl >/dev/null || fail "This needs curl, to download the model."
  work=$(mktemp -d "$cache/work.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  python3 -m venv "$work/venv" >&2 || fail "This needs python3 with venv (on Debian: apt install python3-venv)."
  echo "Downloading $repository (700 MB) to $cache" >&2
  for file in config.json tokenizer.json model.safetensors; do
    curl -fsSL --retry 2 -o "$work/$file" "https://huggingface.co/$repository/resolve/main/$file"
  done
  TMPDIR=$work "$work/venv/bin/pip" install -q --no-cache-dir --disable-pip-version-check gguf >&2
  "$work/venv/bin/python" "$here/convert.py" "$work" "$work/model.gguf"
  mv "$work/model.gguf" "$model"
)

mkdir -p "$cache"
if ! server=$(command -v llama-server); then
  [ -e "$cache/env/.installed" ] || install_server
  server=$cache/env/bin/llama-server
fi
[ -s "$model" ] || install_model
[ "${1:-}" != --install ] || exit 0

# A variable, because an older llama-server refuses the flag.
export LLAMA_ARG_CACHE_RAM=512
exec "$server" -m "$model" --alias local --host 127.0.0.1 --port "${PORT:-8080}" -c 8192 \
  --jinja --chat-template-file "$here/tools.jinja" "$@"
