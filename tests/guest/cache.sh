# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A cache of Debian packages that are unpacked, never installed.  It takes no
# root and leaves dpkg alone.  Checkouts share it; remove it to get newer packages.

cache=$(realpath -m "${SHARC_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/sharc}")

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# once DIRECTORY COMMAND...: fills a cache directory, unless that has been done, and prints it.
once() {
	local dir=$cache/$1
	shift

	mkdir -p "$cache"
	(
		flock 9
		[ ! -e "$dir/complete" ] || exit 0
		echo "${0##*/}: preparing $dir"
		rm -rf "$dir"
		mkdir "$dir"
		cd "$dir" || exit
		"$@"
		rm -rf "$dir/apt"
		touch "$dir/complete"
	) 9>"$dir.lock" >&2
	echo "$dir"
}

# use_lists ARCH: fetches package lists of our own, on which nothing is installed.
use_lists() {
	local state=$PWD/apt

	rm -rf "$state"
	mkdir -p "$state"/{lists,archives}/partial
	touch "$state/status"
	apt=(-qq -o "APT::Sandbox::User=$(id -un)" -o "APT::Architecture=$1"
	     -o "APT::Architectures=$1" -o "Dir::State=$state" -o "Dir::Cache=$state"
	     -o "Dir::State::status=$state/status" -o Dir::Cache::pkgcache=pkgcache.bin
	     -o APT::Install-Recommends=false -o Acquire::Languages=none)
	# A source that cannot be reached matters only if a package comes from it.
	apt-get "${apt[@]}" update || true
}

# dependency PACKAGE REGEX: the first dependency of PACKAGE that matches.
dependency() {
	apt-cache "${apt[@]}" depends "$1" | awk '/Depends:/ { print $2 }' | grep -E -m1 "$2" ||
		die "apt has no $1 that depends on $2; its sources must be those of Debian 12"
}

extract() {
	local deb

	for deb; do
		dpkg -x "$deb" .
		rm "$deb"
	done
}

# unpack PACKAGE...: into the current directory.
unpack() {
	apt-get "${apt[@]}" download "$@"
	extract ./*.deb
}

# unpack_with_dependencies PACKAGE...
unpack_with_dependencies() {
	apt-get "${apt[@]}" install --download-only "$@"
	extract apt/archives/*.deb
}

# unpack_linux PATH...: those parts of Linux's source into ./build; '' is all of it.
unpack_linux() {
	local source=linux-source-6.12

	use_lists amd64
	unpack $source
	mkdir build
	tar -xf usr/src/$source.tar.xz -C build --strip-components=1 "${@/#/$source/}"
	rm -r usr
}
