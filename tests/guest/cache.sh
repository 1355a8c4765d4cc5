# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A cache of Debian packages that are unpacked, never installed.  It takes no
# root and leaves dpkg alone.  Checkouts share it; remove it to get newer packages.

cache=$(realpath -m "${SHARC_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/sharc}")
keyring=/usr/share/keyrings/debian-archive-keyring.gpg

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

# use_lists ARCH [SUITE...]: fetches package lists of our own, on which nothing is installed.
# They are those of this machine's sources, or of the SUITEs on its mirror of Debian.
use_lists() {
	local state=$PWD/apt mirror suite

	rm -rf "$state"
	mkdir -p "$state"/{lists,archives}/partial
	touch "$state/status"
	apt=(-qq -o "APT::Sandbox::User=$(id -un)" -o "APT::Architecture=$1"
	     -o "APT::Architectures=$1" -o "Dir::State=$state" -o "Dir::Cache=$state"
	     -o "Dir::State::status=$state/status" -o Dir::Cache::pkgcache=pkgcache.bin
	     -o APT::Install-Recommends=false -o Acquire::Languages=none)
	if [ $# -gt 1 ]; then
		# shellcheck disable=SC2016
		mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
			'Release: bookworm' 'Component: main' | sed -n 1p)
		[ "$mirror" ] || die "apt's sources must be those of Debian 12"
		for suite in "${@:2}"; do
			echo "deb [signed-by=$keyring] $mirror $suite main"
		done >"$state/sources.list"
		apt+=(-o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-)
	fi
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
	local link

	apt-get "${apt[@]}" install --download-only "$@"
	extract apt/archives/*.deb
	# An absolute link would lead out of this directory.
	find . -lname '/*' | while read -r link; do
		ln -sfnr ".$(readlink "$link")" "$link"
	done
}

# unpack_toolchain PACKAGE...: the same for those of a later Debian, whose programs are
# then made to run where they are, on their own C library.
unpack_toolchain() {
	local libraries=$PWD/usr/lib/x86_64-linux-gnu file path

	command -v patchelf >/dev/null || die "no patchelf; tools/packages lists what tests need"
	unpack_with_dependencies "$@"
	ln -s usr/lib usr/lib64 .
	# A program's RPATH serves its libraries too, except those that have a path of their own.
	find usr -type f \( -executable -o -name '*.so*' \) | while read -r file; do
		path=$(patchelf --print-rpath "$file" 2>/dev/null) || continue
		if [[ $file != *.so* ]]; then
			patchelf --set-interpreter "$libraries/ld-linux-x86-64.so.2" "$file"
		elif [ ! "$path" ]; then
			continue
		fi
		patchelf --force-rpath --set-rpath "$libraries${path:+:$path}" "$file"
	done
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
