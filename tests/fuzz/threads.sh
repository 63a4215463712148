#!/bin/sh
# threads.sh COMMAND: gives each use of the thread pool work for several threads. COMMAND is built
# with TSan, and a race changes its exit status.
set -eu
command=$1
tests=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
export TSAN_OPTIONS=halt_on_error=1:exitcode=66

# expect STATUS VERB ARGUMENT...
expect() {
    wanted=$1 status=0
    shift
    "$command" "$@" -j6 >output 2>&1 || status=$?
    [ $status = "$wanted" ] && return
    cat output
    echo "ckptcheck $* exited with $status, not $wanted"
    exit 1
}

spoil() {
    printf 'spoiled!' | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# Many artifacts at once, with records that lay claim to other artifacts' files.
cp -R "$tests/samples" many
expect 1 check many
expect 1 check many --quick --json
expect 1 list many
for part in 0 1; do
    expect 0 check many --json --part $part/2
    mv output part-$part
done
expect 1 merge part-0 part-1
tar -cf many.tar many
gzip -1k many.tar
expect 1 check many.tar many.tar.gz
expect 0 latest many/tensorflow/good-checkpoint
rm -r many/*/bad-* many/*/good-*nan many/*/good-skipped-* many/seal many/repair
expect 0 seal many --parity 10%
spoil many/tensorflow/good-checkpoint/ckpt-1.data-00000-of-00001 100
spoil many/torch/good-state.pt 100
expect 0 repair many

# Files that are cut into pieces: a tensor of 12 MiB, and lines.
mkdir big
header='{"w":{"dtype":"F32","shape":[3145728],"data_offsets":[0,12582912]}}'
{
    printf '\120\0\0\0\0\0\0\0%-80s' "$header"
    yes 'a float' | head -c 12582912
} >big/model.safetensors
yes "{\"text\": \"$(printf %01000d 0)\"}" | head -n 9000 >big/lines.jsonl
expect 0 check big
expect 0 diff big big/model.safetensors
expect 0 seal big --parity 5% --sums
expect 0 check big --deep
cp -R big backup
spoil big/model.safetensors 5000000
spoil big/model.safetensors 11000000
expect 1 check big
expect 0 repair big --force
expect 0 repair big --undo
rm big/*.parity
expect 0 repair big --force --from backup
cmp big/model.safetensors backup/model.safetensors

# Uploads in parts, and the threads that read ahead. The mock ends when its input closes.
mkdir bucket
mkfifo commands answers
python3 -BES "$tests/mocks/s3.py" <commands >answers &
exec 3>commands 4<answers
read -r size <&4
AWS_ENDPOINT_URL_S3=$(head -c "$size" <&4)
[ -n "$AWS_ENDPOINT_URL_S3" ]
export AWS_ENDPOINT_URL_S3 AWS_ACCESS_KEY_ID=testkey AWS_SECRET_ACCESS_KEY=testsecret123 \
    AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null AWS_EC2_METADATA_DISABLED=true \
    XDG_STATE_HOME="$folder" no_proxy=127.0.0.1
unset AWS_PROFILE AWS_SESSION_TOKEN AWS_REGION AWS_DEFAULT_REGION AWS_IGNORE_CONFIGURED_ENDPOINT_URLS
expect 0 push backup s3://bucket/big
expect 0 check s3://bucket/big --deep
expect 0 pull s3://bucket/big pulled
spoil pulled/model.safetensors 5000000
expect 0 pull s3://bucket/big pulled --force

# Many small objects at once, whose descriptions are rehearsed; receipts; and a folder as the store.
mkdir mixed
cp -R many/tables many/tensorflow/good-checkpoint many/torch/good-state.pt mixed
expect 0 push mixed s3://bucket/mixed
expect 0 check s3://bucket/mixed --deep
expect 0 check s3://bucket/mixed --older-than 1d
expect 0 latest s3://bucket/mixed/good-checkpoint
expect 0 push mixed copied
exec 3>&-
wait
echo "no races"
