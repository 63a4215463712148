#!/bin/sh
# How tests/samples/seal/good-version-1 was made, by ckptcheck 0.1.0. Later releases must read it as is.
set -eu
folder=$(dirname "$0")/../seal/good-version-1
mkdir -p "$folder/inner"
seq 400 >"$folder/numbers"
seq 3 >"$folder/inner/few"
ckptcheck seal --parity 50% "$folder"

# The same for good-signed-1. The private key is not kept.
folder=$(dirname "$0")/../seal/good-signed-1
key=$(mktemp)
mkdir -p "$folder/model"
seq 400 >"$folder/model/numbers"
openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$key"
openssl pkey -in "$key" -pubout -out "$folder/key.pub"
ckptcheck seal --sums --key "$key" "$folder/model"
rm "$key"
