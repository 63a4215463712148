#!/bin/sh
# run.sh FUZZER FOLDER SECONDS TARGET: fuzzes the target in FOLDER/TARGET, where its corpus, its log
# and any faulty case stay.
set -eu
fuzzer=$1 folder=$2 seconds=$3 target=${4:?no target matches}
# A small quarantine keeps ASan's own memory out of the limit.
export ASAN_OPTIONS=quarantine_size_mb=16:malloc_context_size=4:max_allocation_size_mb=256:allocator_may_return_null=1
export UBSAN_OPTIONS=print_stacktrace=1
mkdir -p "$folder/$target"
log=$folder/$target/log
# An ArrayRecord file has two blocks of 64 KiB at least. The entropic schedule would halve the speed.
if ! (cd "$folder/$target" && "$fuzzer" --target="$target" -max_total_time="$seconds" \
    -max_len=200000 -timeout=10 -rss_limit_mb=512 -reload=0 -entropic=0 \
    -print_final_stats=1 corpus) >"$log" 2>&1; then
    echo "$target: FAULT, see $log"
    exit 1
fi
echo "$target: $(grep DONE "$log")"
