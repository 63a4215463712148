#!/bin/sh
# tarball.sh WHEEL OUT.tar.gz: lays the wheel out as a prefix that runs from any folder.
set -eu
umask 022
name=$(basename "$2" .tar.gz)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
wheel=$scratch/wheel top=$scratch/$name

python3 -m zipfile -e "$1" "$wheel"
mkdir -p "$top/bin" "$top/lib"
mv "$wheel/ckptcheck" "$top/lib"
mv "$wheel"/*.data/data/share "$top"
mv "$wheel"/*.dist-info/licenses "$top/share"
chmod 755 "$top"/lib/ckptcheck/ckptcheck-*
ln -sr "$top"/lib/ckptcheck/ckptcheck-* "$top/bin/ckptcheck"
install -D -m 644 src/cli/completion/ckptcheck.bash "$top/share/bash-completion/completions/ckptcheck"
install -D -m 644 src/cli/completion/_ckptcheck "$top/share/zsh/site-functions/_ckptcheck"
install -D -m 644 src/cli/completion/ckptcheck.fish "$top/share/fish/vendor_completions.d/ckptcheck.fish"
install -m 644 README.md CHANGELOG.md "$top"
tar -czf "$2" --sort=name --owner=0 --group=0 --numeric-owner -C "$scratch" "$name"
