#!/bin/sh
# Makes the modules temporal and otel require the main module at a commit, HEAD by default.
# Their "replace" lines hold only in this checkout: users get the version that is required.
set -eu
cd "$(dirname "$0")"
module=github.com/wield/wield
version=$(TZ=UTC git show -s --abbrev=12 --date=format-local:%Y%m%d%H%M%S --format=v0.0.0-%cd-%h "${1:-HEAD}^{commit}")
# A module of ours that uses either must require at least what they do.
git grep -lE "$module/(temporal|otel)" -- '*go.mod' | while read -r file; do
	go mod edit -require "$module@$version" "$file"
	echo "$file: $version"
done
