#!/bin/sh
# aarch64.sh BUILD PACKAGE...: cross-builds in BUILD, against those Debian packages unpacked there,
# and runs the tests under qemu-user. It needs Linux 6.7, where a user namespace has a binfmt_misc
# of its own: the tests start aarch64 programs, and the machine's settings stay as they are.
set -eu
build=$1
shift
mkdir -p "$build"
root=$(realpath "$build")/root

if [ ! -e "$root.ready" ]; then
    rm -rf "$root"
    mmdebstrap --quiet --variant=extract --architectures=arm64 \
        --include="$(echo "$@" | tr ' ' ,)" bookworm "$root"
    # Absolute links would lead out of it.
    find "$root" -type l -lname '/*' | while read -r link; do
        ln -sfn "$root$(readlink "$link")" "$link"
    done
    touch "$root.ready"
fi

export CC="${CROSS_CC:-aarch64-linux-gnu-gcc} --sysroot=$root" AR=aarch64-linux-gnu-ar
# The programs name their loader and libraries themselves. With QEMU_LD_PREFIX, "/" and "/tmp" would
# mean the unpacked ones, but not when a link leads there, and a walk would miss that it had looped.
libraries=$root/lib/aarch64-linux-gnu:$root/usr/lib/aarch64-linux-gnu
CC="$CC -Wl,--dynamic-linker=$root/lib/ld-linux-aarch64.so.1,--disable-new-dtags,-rpath,$libraries"
export PKG_CONFIG_SYSROOT_DIR="$root"
export PKG_CONFIG_LIBDIR="$root/usr/lib/aarch64-linux-gnu/pkgconfig:$root/usr/share/pkgconfig"

# The inner namespace drops root again, so that file permissions mean what they did.
# shellcheck disable=SC2016
exec unshare --map-root-user --mount sh -c '
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc &&
    cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register &&
    exec unshare --map-user=1000 --map-group=1000 make test BUILD="$0"' "$build"
