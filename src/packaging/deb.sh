#!/bin/sh
# deb.sh STAGE VERSION OUTPUT: makes a Debian package of what `make install` put below STAGE.
set -eu
umask 022
stage=$(realpath "$1") version=$2 output=$3
binaries=$(find "$stage" -type f \( -path '*/bin/*' -o -name '*.so.*' \))

echo "$binaries" | xargs -d '\n' strip --strip-unneeded -R .comment
find "$stage" -name '*.a' -exec strip --strip-debug -D {} +
install -D -m 644 README.md "$stage/usr/share/doc/ckptcheck/README.md"
install -m 644 CHANGELOG.md "$stage/usr/share/doc/ckptcheck/changelog"
find "$stage/usr/share/man" "$stage/usr/share/doc/ckptcheck/changelog" -type f -exec gzip -9n {} +

# dpkg-shlibdeps insists on being run in a source package.
mkdir "$stage/debian" "$stage/DEBIAN"
touch "$stage/debian/control"
libraries=$(cd "$stage" && echo "$binaries" | xargs -d '\n' dpkg-shlibdeps -O --warnings=0)
rm -r "$stage/debian"

cat >"$stage/DEBIAN/control" <<CONTROL
Package: ckptcheck
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: ${MAINTAINER:-ckptcheck maintainers}
Installed-Size: $(du -sk "$stage/usr" | cut -f1)
Depends: ${libraries#shlibs:Depends=}
Recommends: ca-certificates
Section: science
Priority: optional
Description: fsck for machine-learning artifacts
 Says whether a checkpoint, model, tokenizer, dataset or Python environment is
 whole, names the damaged tensor or file and the cause, and repairs it.
 .
 The package holds the command, the C library and its header.
CONTROL
echo 'activate-noawait ldconfig' >"$stage/DEBIAN/triggers"
echo 'libckptcheck 0 ckptcheck' >"$stage/DEBIAN/shlibs"
(cd "$stage" && find usr -type f -exec md5sum {} + | sort -k2 >DEBIAN/md5sums)
dpkg-deb --root-owner-group --build "$stage" "$output"
