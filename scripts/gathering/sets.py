"""Each function fills the folder `out` with one set."""

import json
import re
import shutil
import sys
from pathlib import Path

from . import modules, packages

MATERIAL_MODELS = ["standard_surface", "open_pbr_surface", "gltf_pbr", "UsdPreviewSurface"]
MATERIAL_PATTERNS = ["constant", "triplanarprojection", "fractal3d", "hextiledimage"]
SHADERTOY = """#version 450
uniform vec3 iResolution;
uniform vec4 iMouse, iDate;
uniform float iTime, iGlobalTime, iChannelTime[4];
uniform sampler2D iChannel0, iChannel1, iChannel2, iChannel3;
out vec4 gatheredColor;
#define texture2D texture
{}
void main() {{ mainImage(gatheredColor, gl_FragCoord.xy); }}
"""
TRANSITION = """#version 450
uniform float progress, ratio;
uniform sampler2D gatheredFrom, gatheredTo;
in vec2 gatheredUv;
out vec4 gatheredColor;
#define texture2D texture
vec4 getFromColor(vec2 uv) {{ return texture(gatheredFrom, uv); }}
vec4 getToColor(vec2 uv) {{ return texture(gatheredTo, uv); }}
{}
void main() {{ gatheredColor = transition(gatheredUv); }}
"""


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def gamescope(downloads: Path, out: Path) -> None:
    for program in packages.debian(downloads, "gamescope", "games/gamescope").values():
        modules.extract(program, {}, out)


def vkbasalt(downloads: Path, out: Path) -> None:
    for library in packages.debian(downloads, "vkbasalt", "libvkbasalt.so").values():
        modules.extract(library, {}, out)


def llama(downloads: Path, out: Path) -> None:
    library = packages.conda(downloads, "llama.cpp=9222=cpu_*") / "lib/libggml-vulkan.so"
    modules.extract(library.read_bytes(), modules.symbols(library), out)


def expand_vello(path: Path, defines: set[str], imported: set[str]) -> str:
    """Follows Vello's `#import` and `#ifdef` lines."""
    lines = []
    active: list[bool] = []
    for line in read(path).splitlines():
        match line.split()[:2]:
            case ["#ifdef" | "#ifndef" as test, name]:
                active.append((name in defines) == (test == "#ifdef"))
            case ["#else", *_]:
                active[-1] = not active[-1]
            case ["#endif", *_]:
                active.pop()
            case ["#import", name] if all(active) and name not in imported:
                imported.add(name)
                shared = path.parent if path.parent.name == "shared" else path.parent / "shared"
                lines.append(expand_vello(shared / f"{name}.wgsl", defines, imported))
            case ["#import", _]:
                pass
            case _ if all(active):
                lines.append(line)
    return "\n".join(lines)


def vello(downloads: Path, out: Path) -> None:
    folder = packages.crate(downloads, "vello_shaders", "0.12.1") / "shader"
    permutations = dict(re.findall(r"(?m)^(\w+)\n((?:\+.*\n?)+)", read(folder / "permutations")))
    sources = {}
    for path in folder.glob("*.wgsl"):
        for line in permutations.get(path.stem, path.stem).splitlines():
            name, _, defines = line.removeprefix("+ ").partition(":")
            sources[name] = expand_vello(path, set(defines.split()), set())
    modules.from_wgsl(sources, out)


def renderling(downloads: Path, out: Path) -> None:
    for path in packages.crate(downloads, "renderling", "0.4.9").rglob("*.spv"):
        shutil.copy(path, out)


def anime4k(downloads: Path, out: Path) -> None:
    bundle = read(packages.npm(downloads, "anime4k-webgpu@1.0.0") / "lib/index.js")
    literals = re.findall(r'[=:(,]"((?:[^"\\]|\\.)*)"', bundle)
    texts = [text for text in dict.fromkeys(literals) if re.search(r"@(compute|fragment)", text)]
    decoded = (text.encode().decode("unicode_escape") for text in texts)
    modules.from_wgsl({f"pass{number:03}": text for number, text in enumerate(decoded)}, out)


def shadertoy(downloads: Path, out: Path) -> None:
    sources = {}
    for package in ["kodi-screensaver-shadertoy", "kodi-visualization-shadertoy-data"]:
        for path, text in packages.debian(downloads, package, ".frag.glsl").items():
            if b"mainImage" in text:
                sources[path.stem] = SHADERTOY.format(text.decode("utf-8-sig", "replace"))
    modules.from_opengl(sources, out)


def transitions(downloads: Path, out: Path) -> None:
    paths = (packages.npm(downloads, "gl-transitions@1.71.0") / "transitions").glob("*.glsl")
    modules.from_opengl({f"{path.stem}.frag": TRANSITION.format(read(path)) for path in paths}, out)


def paper(downloads: Path, out: Path) -> None:
    folder = packages.npm(downloads, "@paper-design/shaders@0.0.80")
    script = "import('./dist/index.js').then(all => console.log(JSON.stringify({...all})))"
    exports: dict[str, str] = json.loads(packages.run("node", "-e", script, cwd=folder))
    sources = {
        name.replace("FragmentShader", ".frag"): text.replace("#version 300", "#version 310")
        for name, text in exports.items()
        if name.endswith("FragmentShader")
    }
    modules.from_opengl(sources, out)


def three(downloads: Path, out: Path) -> None:
    library = packages.npm(downloads, "three@0.187.0") / "build/three.module.js"
    script = Path(__file__).with_name("three.mjs")
    for name, (vertex, fragment) in json.loads(packages.run("node", script, library)).items():
        text = f"[vertex shader]\n{vertex}\n[fragment shader]\n{fragment}\n"
        (out / f"{name}.shader_test").write_text(text, encoding="utf-8")


def generate_materials(downloads: Path, target: str) -> list[Path]:
    """Has MaterialX write the shaders of each model, with each pattern."""
    library = packages.pypi(downloads, "materialx==1.39.5")
    folder = packages.new_folder(downloads, f"materials-{target}")
    nodes = []
    for model in MATERIAL_MODELS:
        color = "diffuseColor" if model == "UsdPreviewSurface" else "base_color"
        for pattern in MATERIAL_PATTERNS:
            name = f"{model}_{pattern}"
            nodes.append(
                f'<{pattern} name="{name}_color" type="color3"/>'
                f'<{model} name="{name}_surface" type="surfaceshader">'
                f'<input name="{color}" type="color3" nodename="{name}_color"/></{model}>'
                f'<surfacematerial name="{name}" type="material"><input name="surfaceshader" '
                f'type="surfaceshader" nodename="{name}_surface"/></surfacematerial>'
            )
    document = folder / "materials.mtlx"
    document.write_text(f'<materialx version="1.39">{"".join(nodes)}</materialx>')
    generator = "MaterialX._scripts.generateshader"
    packages.run(sys.executable, "-m", generator, "--target", target, document, cwd=library)
    return sorted(path for path in folder.iterdir() if path != document)


def materialx(downloads: Path, out: Path) -> None:
    paths = generate_materials(downloads, "vulkan")
    modules.from_opengl({path.name.replace(".vulkan", ""): read(path) for path in paths}, out)


def materialx_slang(downloads: Path, out: Path) -> None:
    compiler = next(packages.pypi(downloads, "slangpy==0.43.1").rglob("libslang-compiler.so.*"))
    jobs = [
        [str(path), "-target", "spirv", "-o", f"{out / path.stem}.spv"]
        for path in generate_materials(downloads, "slang")
        if path.stem.endswith("fractal3d")  # Each takes Slang several seconds.
    ]
    modules.from_slang(compiler, jobs)
