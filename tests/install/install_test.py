"""Builds and runs an outside project in each way that the docs offer.

The library is compiled twice: from the tarball, to be installed, and through a wrap.
"""

import json
import os
import pty
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import Case, Reader, Word

SOURCE = Path(__file__).resolve().parents[2]
OUTSIDE = Path(__file__).resolve().with_name("outside")
GREETINGS = "0 heard from 2", "1 heard from 0", "2 heard from 1"
QUICKLY = "-Doptimization=0", "-Ddebug=false", "-Dunity=on"

scratch = tempfile.TemporaryDirectory(prefix="sb")
REPOSITORY = Path(scratch.name).resolve() / "repository"
PREFIX = REPOSITORY.with_name("moved prefix")


def run(*words: Word, cwd: Path = REPOSITORY, **variables: str) -> str:
    """Gives its output, which a failure shows."""
    done = subprocess.run(
        words, cwd=cwd, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        raise AssertionError(f"{words} gave {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def setUpModule() -> None:
    """Commits the sources as they are now, whatever their own repository's state."""
    unittest.addModuleCleanup(scratch.cleanup)
    for name in list(os.environ):
        if name.startswith("GIT_") or name in ("DESTDIR", "LD_LIBRARY_PATH"):
            del os.environ[name]
    os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_SYSTEM=os.devnull)
    REPOSITORY.mkdir()
    run("git", "init")
    run("git", f"--work-tree={SOURCE}", "add", "--all")
    run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "All")
    run("git", "reset", "--hard")


class Installed(Case):
    """From the tarball, with the sources and the build gone and the prefix moved."""

    @classmethod
    def setUpClass(cls) -> None:
        work = REPOSITORY.with_name("work")
        run("meson", "setup", work / "dist", "--wrap-mode=nodownload", "-Dtests=false")
        run("meson", "dist", "-C", work / "dist", "--no-tests", "--formats=gztar")
        [tarball] = work.glob("dist/meson-dist/*.tar.gz")
        shutil.unpack_archive(tarball, work)
        [unpacked] = work.glob("sideband-*")
        options = "--wrap-mode=nodownload", f"--prefix={work}/first prefix", *QUICKLY
        run("meson", "setup", "build", *options, "-Dtests=false", "-Dexamples=false", cwd=unpacked)
        run("meson", "install", "-C", "build", cwd=unpacked)
        (work / "first prefix").rename(PREFIX)
        shutil.rmtree(work)

    def setUp(self) -> None:
        super().setUp()
        self.environment["PATH"] = f"{PREFIX}/bin:{os.environ['PATH']}"
        [package] = PREFIX.glob("**/sideband.pc")
        self.search = {"PKG_CONFIG_PATH": str(package.parent)}

    def assert_works(self, name: str, is_shared: bool) -> None:
        program = self.directory / name
        self.assertEqual(f"=> {PREFIX}/" in run("ldd", program), is_shared)
        self.assert_lines(self.spawn(program).finish(), *GREETINGS)
        self.assert_lines(self.spawn("sideband", "run", "-n", "3", program).finish(), *GREETINGS)

    def test_pkg_config(self) -> None:
        for package in "sideband", "sideband-static":
            flags = run("pkg-config", "--cflags", "--libs", package, cwd=PREFIX, **self.search)
            output = self.directory / package
            run("c++", "-std=c++20", OUTSIDE / "outside.cpp", "-o", output, *shlex.split(flags))
            self.assert_works(package, is_shared=package == "sideband")

    def test_mpiexec(self) -> None:
        outcome = self.spawn("sideband-mpiexec", "-np", "2", "echo", "a", ":", "echo", "b").finish()
        self.assert_lines(outcome, "a", "a", "b")

    def test_meson(self) -> None:
        run("meson", "setup", self.directory / "build", cwd=OUTSIDE, **self.search)
        run("ninja", cwd=self.directory / "build")
        self.assert_works("build/outside", is_shared=True)

    def test_cmake(self) -> None:
        def configure(version: str) -> None:
            options = "-GNinja", f"-DCMAKE_PREFIX_PATH={PREFIX}", f"-DWANTED={version}"
            run("cmake", OUTSIDE, *options, cwd=self.directory)

        version = run(PREFIX / "bin/sideband", "--version").split()[1]
        for other in "0.0.1", "99", f"0...<{version}":
            self.assertRaisesRegex(
                AssertionError, r"compatible\s+with\s+requested", configure, other
            )
        for fitting in "", f"0...{version}", version.rpartition(".")[0]:
            configure(fitting)
        run("ninja", cwd=self.directory)
        self.assert_works("shared", is_shared=True)
        self.assert_works("static", is_shared=False)

    def test_every_header_is_there_and_none_needs_more(self) -> None:
        headers = sorted(
            each.relative_to(SOURCE / "include") for each in SOURCE.glob("include/**/*.hpp")
        )
        every = self.write("all.cpp", "".join(f"#include <{each}>\n" for each in headers))
        run("c++", "-std=c++20", "-fsyntax-only", f"-I{PREFIX}/include", every)

    def test_the_man_page_is_sound(self) -> None:
        page = PREFIX / "share/man/man1/sideband.1"
        outcome = self.spawn("groff", "-man", "-ww", "-Tascii", "-P-cbou", page).finish()
        self.assertEqual((outcome.status, outcome.err), (0, ""))
        self.assertRegex(outcome.out, r"--grace TIME\s+The time between SIGTERM and SIGKILL")

    def assert_completes(self, shell: list[str], set_up: str) -> None:
        """Types at the shell, where `sideband` prints its words after they were completed."""
        self.write("input.txt", "")
        self.environment.update(TERM="dumb", HOME=str(self.directory), SHARE=f"{PREFIX}/share")
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.spawn("setsid", "--ctty", *shell, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        screen = Reader(ours)
        os.write(ours, f"{set_up}\n".encode())
        # What is typed sooner could meet the terminal's own line editing.
        screen.until("ready> ")
        os.write(ours, b"sideband ru\t--dry\t--bind-to no\techo inp\t\n")
        self.assertRegex(screen.until("rank 0 on ") + screen.line(), r": echo input\.txt$")

    def test_bash(self) -> None:
        script = '"$SHARE"/bash-completion/completions/sideband'
        self.assert_completes(["bash", "--norc"], f". {script}; PS1=ready'> '")

    def test_zsh(self) -> None:
        set_up = "fpath+=($SHARE/zsh/site-functions); autoload compinit; compinit -u; PS1=ready'> '"
        self.assert_completes(["zsh", "--no-rcs"], set_up)

    def test_fish(self) -> None:
        self.write("input.txt", "")
        self.environment.update(HOME=str(self.directory), XDG_DATA_DIRS=f"{PREFIX}/share")
        script = PREFIX / "share/fish/vendor_completions.d/sideband.fish"
        for typed, word in ("ru", "run"), ("run --bind-to no", "none"), ("run inp", "input.txt"):
            ask = f"source $argv[1]; complete --do-complete 'sideband {typed}'"
            outcome = self.spawn("fish", "--no-config", "-c", ask, script).finish()
            self.assertEqual([each.split("\t")[0] for each in outcome.lines], [word], outcome)


class Wrapped(Case):
    def test_a_wrap_on_a_git_url(self) -> None:
        project = shutil.copytree(OUTSIDE, self.directory / "project")
        wrap = f"[wrap-git]\nurl = {REPOSITORY.as_uri()}\nrevision = HEAD\n"
        self.write("project/subprojects/sideband.wrap", wrap)
        options = "--force-fallback-for=sideband", "-Dunity_size=24", *QUICKLY
        run("meson", "setup", "build", *options, cwd=project)
        targets = json.loads(run("meson", "introspect", "--targets", "build", cwd=project))
        programs = [each["name"] for each in targets if each["type"] == "executable"]
        self.assertCountEqual(programs, ["outside", "sideband"])
        run("ninja", "-C", "build", "outside", cwd=project)
        self.assert_lines(self.spawn(project / "build/outside").finish(), *GREETINGS)


if __name__ == "__main__":
    unittest.main()
