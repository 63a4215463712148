#!/bin/sh
# Names what a build lacks. Each argument is a library, as PKG_CONFIG_NAME:DEBIAN_PACKAGE.
missing=
packages=
lacks() {
    missing="$missing $1"
    packages="$packages $2"
}

has_header() {
    # shellcheck disable=SC2086
    echo "#include <$1>" | $CC $CPPFLAGS -E - >/dev/null 2>&1
}

if command -v "${CC%% *}" >/dev/null; then
    has_header bzlib.h || lacks libbz2 libbz2-dev
    has_header highwayhash/c_bindings.h || lacks libhighwayhash libhighwayhash-dev
else
    lacks "${CC%% *}" build-essential
fi
if command -v "${PKG_CONFIG%% *}" >/dev/null; then
    for library; do
        $PKG_CONFIG --exists "${library%:*}" || lacks "${library%:*}" "${library#*:}"
    done
else
    lacks pkg-config pkg-config
fi

[ -z "$missing" ] && exit
echo "ckptcheck cannot be built without:$missing" >&2
echo "On Debian and Ubuntu: apt install$packages" >&2
exit 1
