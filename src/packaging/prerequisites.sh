#!/bin/sh
# Names what a build lacks. Each argument is a library, as PKG_CONFIG_NAME:DEBIAN_PACKAGE.
missing=
packages=
lacks() {
    missing="$missing $1"
    packages="$packages $2"
}

command -v "${CC%% *}" >/dev/null || lacks "${CC%% *}" build-essential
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
