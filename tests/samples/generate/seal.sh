#!/bin/sh
# How tests/samples/seal/good-version-1 was made, by ckptcheck 0.1.0. Later releases must read it as is.
set -eu
folder=$(dirname "$0")/../seal/good-version-1
mkdir -p "$folder/inner"
seq 400 >"$folder/numbers"
seq 3 >"$folder/inner/few"
ckptcheck seal --parity 50% "$folder"
