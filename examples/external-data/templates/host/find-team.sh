#!/bin/sh
# Prints a team's line of teams.txt as JSON. The team is an argument rather than
# a query on standard input, because plain sh can't parse JSON.
set -eu

while read -r team cost_center contact; do
  if [ "$team" = "$1" ]; then
    printf '{"cost_center": "%s", "contact": "%s"}\n' "$cost_center" "$contact"
    exit 0
  fi
done <"$(dirname "$0")/teams.txt"

echo "there is no team $1" >&2
exit 1
