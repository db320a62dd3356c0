#!/usr/bin/env bash
# Builds the release archive for the Rust target $1, as target/dist/omni-vVERSION-TARGET.tar.gz.
# A Linux target needs cargo-zigbuild (`pip install -r .ci/release-requirements.txt`); a macOS target needs a Mac.
set -euo pipefail
cd "$(dirname "$0")/.."
target=${1:?name a target, such as x86_64-unknown-linux-gnu}
built=${CARGO_TARGET_DIR:-target}

case $target in
  # Linked against glibc 2.28, it runs on Debian 10, RHEL 8, Ubuntu 20.04 and later, whatever built it.
  *-linux-gnu) cargo zigbuild --release --locked --bin omni --target "$target.2.28" ;;
  *) cargo build --release --locked --bin omni --target "$target" ;;
esac

name=omni-v$(cargo pkgid | sed 's/.*[#@]//')-$target
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
mkdir -p "$folder/$name" target/dist
cp -R "$built/$target/release/omni" README.md CHANGELOG.md agents.example.yaml completions docs examples "$folder/$name"
# macOS's tar would add a `._` file for each one that has attributes.
COPYFILE_DISABLE=1 tar -czf "target/dist/$name.tar.gz" -C "$folder" "$name"
echo "target/dist/$name.tar.gz"
