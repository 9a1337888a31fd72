"""A fault at any file operation of a writer leaves the old output or the new one."""

import errno
import io
import itertools
import os
import signal
import stat
import subprocess
import sys
import threading
from pathlib import Path

import onnx
import pytest

import graphwright
from graphwright.formats.io.atomic_write import replacing
from tests.support.models import floats, onnx_model

WRITERS = {
    "ir": ("out.xml", {}),
    "ir with mapping": ("out.xml", {"mapping": True}),
    "onnx": ("out.onnx", {}),
    "onnx with external data": ("out.onnx", {"external_data": True}),
}
CALLS = ("mkdir", "open", "close", "listdir", "chmod", "sendfile", "fsync", "replace", "unlink")
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and permissions")


def source(folder, name):
    """Two of these differ in their graph, their mapping and their weights."""
    text = f"(float[1,160] x) => (y) {{ {name} = MatMul(x, w) y = Relu({name}) }}"
    onnx.save(onnx_model(text, w=floats(160, len(name) * 64)), folder / f"{name}.onnx")
    return folder / f"{name}.onnx"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def watch(patch, step):
    """Call `step` before and after each file operation."""

    def watched(name, call):
        def operation(*arguments, **keywords):
            step(f"before {name}")
            result = call(*arguments, **keywords)
            step(f"after {name}")
            return result

        return operation

    class File(io.FileIO):
        write = watched("write", io.FileIO.write)

        def close(self):
            was_open = not self.closed
            super().close()
            if was_open:
                step("after close")

    create, plain = watched("create", lambda path: io.BufferedWriter(File(path, "x"))), Path.open
    patch.setattr(Path, "open", lambda p, mode="r": create(p) if "x" in mode else plain(p, mode))
    for name in filter(lambda name: hasattr(os, name), CALLS):
        patch.setattr(os, name, watched(name, getattr(os, name)))


class Scene:
    def __init__(self, folder, writer, has_old):
        self.name, self._options = WRITERS[writer]
        self.out, self._source = folder / "out", source(folder, "newer")
        self.convert(source(folder, "old"))
        self.old = contents(self.out) if has_old else {}
        self.convert()
        self.new = contents(self.out)

    def convert(self, model=None):
        graphwright.convert(model or self._source, self.out / self.name, **self._options)

    def restore(self, files):
        for path in self.out.iterdir():
            path.unlink()
        for name, data in files.items():
            (self.out / name).write_bytes(data)

    def outputs(self, files):
        return {name: data for name, data in files.items() if name in self.new}


@pytest.fixture(params=itertools.product(WRITERS, [True, False]), ids=str)
def scene(request, tmp_path):
    return Scene(tmp_path, *request.param)


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_fault_leaves_the_old_output_or_the_new_one(scene, fault):
    outcomes = set()
    for moment in itertools.count():
        steps = []

        def step(name, steps=steps, moment=moment):
            steps.append(name)
            if len(steps) == moment + 1:
                raise fault

        scene.restore(scene.old)
        error = None
        with pytest.MonkeyPatch.context() as patch:
            watch(patch, step)
            try:
                scene.convert()
            except (graphwright.GraphwrightError, KeyboardInterrupt) as raised:
                error = raised
        if len(steps) <= moment:
            break
        left = contents(scene.out)
        assert error is None or error is fault or "No space left" in str(error)
        if error and scene.outputs(left) != scene.new:
            assert left == scene.old, steps[moment]
        else:
            assert scene.outputs(left) == scene.new, steps[moment]
        outcomes.add(left == scene.old)
    assert outcomes == {True, False}
    assert {"after create", "after write", "after close", "after replace"} <= set(steps)


def test_a_kill_loses_nothing_and_the_next_run_tidies_up(scene):
    """A kill leaves the folder just as it is, so each state that it passes through is judged."""
    states, looking = [], []

    def step(name):
        if not looking:
            looking.append(name)
            states.append(contents(scene.out))
            looking.clear()

    scene.restore(scene.old)
    with pytest.MonkeyPatch.context() as patch:
        watch(patch, step)
        scene.convert()
    assert (states[0], states[-1]) == (scene.old, scene.new)
    for state, _ in itertools.groupby(states):
        if scene.name in state or len(scene.new) == 1:
            assert scene.outputs(state) in (scene.old, scene.new)
        else:  # between two renames: no graph file, and both outputs whole under other names
            is_whole = set(state.values()) >= set(scene.new.values())
            assert set(state.values()) >= set(scene.old.values())
            assert is_whole or not scene.outputs(state)
        scene.restore(state)
        scene.convert()
        assert contents(scene.out) == scene.new


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_real_signal_between_two_renames(tmp_path, name):
    scene = Scene(tmp_path, "ir", has_old=True)
    scene.restore(scene.old)
    program = f"""if True:
        import os, signal
        from graphwright.cli.start import graphwright
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        replace = os.replace
        def once(source, destination):
            replace(source, destination)
            if str(source).endswith("out.xml"):
                signal.raise_signal(signal.{name})
        os.replace = once
        graphwright()"""
    line = ["convert", tmp_path / "newer.onnx", "-o", scene.out / "out.xml"]
    done = subprocess.run([sys.executable, "-c", program, *line], capture_output=True)
    assert done.stderr.strip() == b""
    if name == "SIGKILL":
        (backup,) = scene.out.glob("out.xml.*.old")
        backup.rename(scene.out / "out.xml")
        assert scene.outputs(contents(scene.out)) == scene.old
    else:
        assert (done.returncode, contents(scene.out)) == (128 + signal.Signals[name], scene.old)


@posix
@pytest.mark.parametrize("writer", ["ir with mapping", "onnx with external data"])
def test_a_second_writer_waits_for_the_first(tmp_path, monkeypatch, writer):
    scene = Scene(tmp_path, writer, has_old=True)
    second = threading.Thread(target=scene.convert, args=[tmp_path / "old.onnx"])
    replace = os.replace

    def interrupted(source, destination):
        if Path(destination).name == scene.name and second.ident is None:
            second.start()
            second.join(0.5)
        replace(source, destination)

    monkeypatch.setattr(os, "replace", interrupted)
    scene.convert()
    second.join()
    assert contents(scene.out) == scene.old


@posix
def test_permissions_are_kept_and_a_link_is_not_written_through(tmp_path):
    (tmp_path / "blob").write_bytes(b"old")
    (tmp_path / "blob").chmod(0o600)
    (tmp_path / "link").symlink_to("blob")
    (tmp_path / "usual").touch()
    with replacing(tmp_path / "link", tmp_path / "fresh") as (file, _):
        file.write(b"new")
    modes = {path.name: stat.S_IMODE(path.lstat().st_mode) for path in tmp_path.iterdir()}
    assert (modes["link"], modes["fresh"]) == (0o600, modes["usual"])
    assert contents(tmp_path) == {"blob": b"old", "link": b"new", "usual": b"", "fresh": b""}


@posix
@pytest.mark.parametrize(("make", "cause"), [("mkdir", "a folder"), ("mkfifo", "not a regular")])
def test_only_regular_files_are_replaced(tmp_path, make, cause):
    getattr(os, make)(tmp_path / "out.bin")
    with pytest.raises(graphwright.GraphwrightError, match=f"'out.bin' is {cause}"):
        graphwright.convert(source(tmp_path, "old"), tmp_path / "out.xml")


@pytest.mark.parametrize("platform", ["darwin", "linux"])
def test_weights_are_copied_without_sendfile(tmp_path, monkeypatch, platform):
    def refuse(*_):
        raise OSError(errno.EINVAL if platform == "linux" else errno.ENOTSOCK, "refused")

    scene = Scene(tmp_path, "ir", has_old=False)
    monkeypatch.setattr(os, "sendfile", refuse, raising=False)
    monkeypatch.setattr(sys, "platform", platform)
    scene.convert()
    assert contents(scene.out) == scene.new


@posix
def test_a_model_is_converted_in_place(tmp_path):
    scene = Scene(tmp_path, "ir", has_old=False)
    scene.convert(scene.out / "out.xml")
    assert contents(scene.out)["out.bin"] == scene.new["out.bin"]
