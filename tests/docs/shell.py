# SPDX-License-Identifier: MIT
"""Runs the docs' commands as they are written, without changing this machine.

Those of testing.md are a developer's, and run in this checkout.  The others are a new
user's: they get a copy of it, a home and a PREFIX in the current directory, the sudo
in bin/, and no package index.
"""

import functools
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
OUT = Path(os.environ["O"]).resolve()


def run_lines(lines, directory, environment):
    """In one shell.  Each line must succeed, and sh -e would not see to that for `a && b`."""
    script = "".join(f"{{ {line}\n}} || exit\n" for line in lines)
    done = subprocess.run(["sh", "-xc", script], cwd=directory, env=environment, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT)
    assert done.returncode == 0, done.stdout


@functools.cache
def new_user():
    """A checkout, and the environment to use it in."""
    home = Path.cwd() / "home"
    checkout, prefix = home / "sharc", home / "prefix"
    shutil.copytree(TOP, checkout, ignore=lambda directory, names: [
        name for name in names if name[0] == "." or Path(directory, name) in (OUT, TOP / "build")])
    kernel = Path(subprocess.check_output([TOP / "tests/guest/kernel", "latest"], text=True)[:-1])
    environment = {
        "HOME": str(home), "PREFIX": str(prefix), "O": "build",
        "PATH": f"{TOP}/tests/docs/bin:{prefix}/bin:/usr/bin:/bin",
        "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig", "LD_LIBRARY_PATH": f"{prefix}/lib",
        "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "/usr/share/python-wheels",
        "SHARC_HOST": "keeper", "SHARC_CACHE": str(kernel.parent), "KDIR": f"{kernel}/build",
        "MAKEFLAGS": "CONFIG_DEBUG_INFO_BTF_MODULES=",  # BTF would need pahole
    }
    run_lines(["git init -q && git add . && git -c user.name=test -c user.email= commit -qm test",
               # What is compiled already need not be again.
               f"mkdir -p build/obj && cp -a -t build/obj {shlex.quote(str(OUT))}/obj/lib "
               f"{shlex.quote(str(OUT))}/obj/kmod {shlex.quote(str(OUT))}/obj/tools"],
              checkout, environment)
    return checkout, environment


def run_block(page, source):
    lines = source.replace("\\\n", "").splitlines()
    # CI is what runs these tests, so they cannot run its lines in turn.
    for line in [line for line in lines if line.startswith("tools/quickstart")]:
        command = line.partition("#")[0].strip()
        assert re.search(f"^exec tests/sum .*'{re.escape(command)}'", (TOP / ".ci/run").read_text(),
                         re.M), f".ci/run does not run {command}"
        lines.remove(line)
    if not lines:
        return
    if page.name == "testing.md":
        run_lines(lines, TOP, os.environ)
    elif "pkg-config" in source:
        # The reader has installed sharc, and has a program.
        run_lines(["make install && mkdir ../work && cd ../work",
                   "cp ../sharc/tests/install/client.c program.c && cp program.c program.m",
                   *lines, "./a.out", "rm -r ../work"], *new_user())
    else:
        run_lines(lines, *new_user())
