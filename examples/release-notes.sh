#!/bin/sh
# Writes release notes: a sentence for each commit since a tag, then one text from them all.
#
#   omni program --team examples/agents.yaml examples/release-notes.sh v1.2.0
set -eu

commits=$(git log --reverse --format='%h %s' "${1:?name the last release}..HEAD")
sentences=$(printf '%s\n' "$commits" | omni map --agent writer "Say in one sentence what users gain from: {}")
printf '%s\n' "$sentences" | omni run --agent writer "Write release notes from the results in these rows."
