"""Gets SPIR-V out of programs and source text. Source that its compiler refuses is left out."""

import ctypes
import hashlib
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path

from .packages import run

MAGIC = struct.pack("<I", 0x07230203)
OP_CAPABILITY, OP_FUNCTION, OP_FUNCTION_END = 17, 54, 56

Command = Callable[[str, Path], list[str | Path]]


def module_at(data: bytes, start: int) -> bytes:
    """The module whose header is at `start`. Nothing marks its end but the last function's."""
    at = start + 20
    if data[at : at + 4] != struct.pack("<HH", OP_CAPABILITY, 2):
        return b""
    while at + 4 <= len(data):
        opcode, words = struct.unpack_from("<HH", data, at)
        if words == 0:
            break
        at += 4 * words
        if opcode == OP_FUNCTION_END and data[at : at + 4] != struct.pack("<HH", OP_FUNCTION, 5):
            return data[start:at]
    return b""


def symbols(library: Path) -> dict[int, str]:
    """The names of a library's arrays, by address. That of read-only data is its file offset."""
    lines = (line.split() for line in run("nm", "-D", "--defined-only", library).splitlines())
    return {int(address, 16): name.removesuffix("_data") for address, _, name in lines}


def extract(data: bytes, names: dict[int, str], out: Path) -> None:
    """Writes each distinct module that is embedded in a program."""
    seen = {b""}
    start = -1
    while (start := data.find(MAGIC, start + 1)) >= 0:
        module = module_at(data, start)
        if module not in seen:
            seen.add(module)
            name = names.get(start) or hashlib.sha256(module).hexdigest()[:12]
            (out / f"{name}.spv").write_bytes(module)


def report_refusals(sources: dict[str, str], out: Path) -> None:
    refused = sum(not (out / f"{name}.spv").exists() for name in sources)
    if refused:
        print(f"{out.name}: the compiler refused {refused} of {len(sources)}", file=sys.stderr)


def compile_each(sources: dict[str, str], out: Path, command: Command) -> None:
    with tempfile.TemporaryDirectory() as folder:

        def compile_one(name: str) -> None:
            Path(folder, name).write_text(sources[name], encoding="utf-8")
            words = command(name, out / f"{name}.spv")
            subprocess.run(words, cwd=folder, check=False, capture_output=True)

        with ThreadPoolExecutor(cpu_count()) as pool:
            list(pool.map(compile_one, sources))
    report_refusals(sources, out)


def from_opengl(sources: dict[str, str], out: Path) -> None:
    """GLSL with loose uniforms, and without bindings or locations."""
    flags = ["-V", "-R", "--auto-map-bindings", "--auto-map-locations", "--target-env", "vulkan1.1"]
    compile_each(
        sources, out, lambda name, module: ["glslangValidator", *flags, name, "-o", module]
    )


def from_glsl(sources: dict[str, str], out: Path) -> None:
    """GLSL for Vulkan. One process compiles it all, since starting costs most."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in sources.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        command = ["glslc", "-c", "--target-env=vulkan1.1", *(f"{folder}/{x}" for x in sources)]
        subprocess.run(command, cwd=out, check=False, capture_output=True)
    report_refusals(sources, out)


def from_wgsl(sources: dict[str, str], out: Path) -> None:
    flags = ["--input-kind", "wgsl"]
    compile_each(sources, out, lambda name, module: ["naga", *flags, name, module])


def from_slang(compiler: Path, jobs: list[list[str]]) -> None:
    """Runs `slangc` command lines in Slang's library, which is what its wheel has."""
    slang = ctypes.CDLL(str(compiler))
    slang.spCreateSession.restype = slang.spCreateCompileRequest.restype = ctypes.c_void_p
    slang.spGetDiagnosticOutput.restype = ctypes.c_char_p
    session = ctypes.c_void_p(slang.spCreateSession(None))
    for job in jobs:
        request = ctypes.c_void_p(slang.spCreateCompileRequest(session))
        # Only in this mode does it write files.
        slang._Z28spSetCommandLineCompilerModePN5slang15ICompileRequestE(request)
        words = (ctypes.c_char_p * len(job))(*(word.encode() for word in job))
        if slang.spProcessCommandLineArguments(request, words, len(job)) or slang.spCompile(
            request
        ):
            print(slang.spGetDiagnosticOutput(request).decode(), file=sys.stderr)
        slang.spDestroyCompileRequest(request)
