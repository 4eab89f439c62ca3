"""The sets that come from piglit, Mesa's test suite."""

import json
import re
import struct
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePath

from . import modules, packages

GRAPHICS_FOLDERS = [
    "arb_gpu_shader5",
    "arb_gpu_shader_fp64",
    "arb_tessellation_shader",
    "glsl-1.50",
]
PASSTHROUGH = """[vertex shader]
#version 150
in vec4 piglit_vertex;
void main() { gl_Position = piglit_vertex; }
"""
# How the generated tests declare their operands and their target.
UNIFORM = re.compile(r"^uniform (\w+) (\w+);\n", re.MULTILINE)
IMAGE = "writeonly uniform image2D tex;\n"


def tests(downloads: Path, folder: str) -> Iterator[tuple[PurePath, str]]:
    """The tests that run something, rather than only link it."""
    for path, text in sorted(packages.debian(downloads, "piglit", ".shader_test").items()):
        if f"/piglit/{folder}/" in str(path) and "execution" in path.parts:
            yield path, text.decode(errors="replace")


@cache
def compute_tests(downloads: Path, folder: str) -> dict[str, tuple[str, str]]:
    """By file name, the shader and the commands of each test that has a compute shader."""
    found = {}
    for path, text in tests(downloads, f"{folder}/spec"):
        if "[compute shader]" not in text:
            continue
        parts = re.split(r"^\[([a-z ]+)\]\s*$", text, flags=re.MULTILINE)
        sections = dict(zip(parts[1::2], parts[2::2], strict=True))
        shader = re.sub(r"^\s*#version.*", "", sections["compute shader"], flags=re.MULTILINE)
        extension = path.parts[path.parts.index("spec") + 1]
        found[f"{extension}-{path.stem}.comp"] = f"#version 450\n{shader}", sections.get("test", "")
    return found


def members(shader: str) -> str:
    return " ".join(f"{kind} {name};" for kind, name in UNIFORM.findall(shader))


def compute(downloads: Path, out: Path) -> None:
    generated = {}
    for name, (shader, _) in compute_tests(downloads, "generated_tests").items():
        block = f"layout(binding = 1) uniform Operands {{ {members(shader)} }};\n"
        generated[name] = UNIFORM.sub("", shader).replace(
            IMAGE, f"layout(binding = 0) {IMAGE}{block}"
        )
    modules.from_glsl(generated, out)
    written = compute_tests(downloads, "tests")
    modules.from_opengl({name: shader for name, (shader, _) in written.items()}, out)


def pack(operands: list[tuple[str, str]], values: dict[str, list[str]]) -> bytes:
    """One element of a std430 array of structures."""
    data, widest = bytearray(), 4
    for kind, name in operands:
        is_float = re.match("float|vec|mat", kind)
        size = 8 if "64" in kind else 4
        rows = int(kind[-1]) if re.search("vec|mat", kind) else 1
        alignment = size * (4 if rows == 3 else rows)
        widest = max(widest, alignment)
        for index, text in enumerate(values[name]):
            if index % rows == 0:
                data += bytes(-len(data) % alignment)
            if is_float:
                data += struct.pack("<f", float(text))
            else:
                data += (int(text, 0) % 2 ** (8 * size)).to_bytes(size, "little")
        if "mat" in kind:
            data += bytes(-len(data) % alignment)
    return bytes(data + bytes(-len(data) % widest))


def answers(downloads: Path, out: Path) -> None:
    """The generated tests, changed to take case N from a buffer and to write its colour to one.

    N is the lane if PER_LANE is set, and else the workgroup, so both vector and scalar code run.
    Beside each module, a JSON file has the buffer's words and the colours that piglit expects.
    """
    sources = {}
    for name, (shader, commands) in compute_tests(downloads, "generated_tests").items():
        operands = UNIFORM.findall(shader)
        values: dict[str, list[str]] = {}
        data, colors = b"", []
        for words in map(str.split, commands.splitlines()):
            if words[:1] == ["uniform"]:
                values[words[2]] = words[3:]
            elif words[:2] == ["probe", "rgb"]:
                data += pack(operands, values)
                colors.append([float(word) for word in words[4:7]])
        buffer = [word for (word,) in struct.iter_unpack("<I", data)]
        (out / f"{name}.json").write_text(json.dumps({"buffer": buffer, "colors": colors}))
        declarations = [
            "layout(constant_id = 0) const bool PER_LANE = false;",
            f"struct Case {{ {members(shader)} }};",
            "layout(binding = 0) readonly buffer Cases { Case cases[]; };",
            "layout(binding = 1) writeonly buffer Colors { vec4 colors[]; };",
            "#define CASE (PER_LANE ? gl_LocalInvocationIndex : gl_WorkGroupID.x)",
            "#define imageStore(image, place, color) colors[gl_LocalInvocationIndex] = color",
            *(f"#define {operand} cases[CASE].{operand}" for _, operand in operands),
        ]
        sources[name] = UNIFORM.sub("", shader).replace(IMAGE, "\n".join(declarations) + "\n")
    modules.from_glsl(sources, out)


def graphics(downloads: Path, out: Path) -> None:
    for folder in GRAPHICS_FOLDERS:
        (out / folder).mkdir()
        for path, text in tests(downloads, f"tests/spec/{folder}"):
            text = text.replace("[vertex shader passthrough]\n", PASSTHROUGH)
            (out / folder / path.name).write_text(text, encoding="utf-8")
