"""Unpacks packages, each through its registry's own client. Nothing is installed."""

import json
import subprocess
import sys
import tarfile
from functools import cache
from pathlib import Path, PurePath


def run(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


def new_folder(downloads: Path, package: str) -> Path:
    folder = downloads / "".join(letter if letter.isalnum() else "-" for letter in package)
    folder.mkdir(exist_ok=True)
    return folder


@cache
def debian(downloads: Path, package: str, suffix: str) -> dict[PurePath, bytes]:
    """The package's files whose paths end in `suffix`."""
    folder = new_folder(downloads, package)
    run("apt-get", "download", package, cwd=folder)
    command = ["dpkg-deb", "--fsys-tarfile", str(next(folder.glob("*.deb")))]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as unpacker,
        tarfile.open(fileobj=unpacker.stdout, mode="r|") as archive,
    ):
        wanted = (x for x in archive if x.isfile() and x.name.endswith(suffix))
        return {PurePath(x.name): file.read() for x in wanted if (file := archive.extractfile(x))}


def conda(downloads: Path, package: str) -> Path:
    prefix = new_folder(downloads, package) / "prefix"
    run("micromamba", "create", "--yes", "--no-deps", "-p", prefix, "-c", "conda-forge", package)
    return prefix


def npm(downloads: Path, package: str) -> Path:
    folder = new_folder(downloads, package)
    run("tar", "-xzf", run("npm", "pack", "--silent", package, cwd=folder).strip(), cwd=folder)
    return folder / "package"


@cache
def pypi(downloads: Path, package: str) -> Path:
    folder = new_folder(downloads, package)
    options = ["--no-deps", "--only-binary=:all:", "--no-compile", "--target"]
    run(sys.executable, "-m", "pip", "install", *options, folder, package)
    return folder


def crate(downloads: Path, name: str, version: str) -> Path:
    folder = new_folder(downloads, name)
    (folder / "Cargo.toml").write_text(
        '[workspace]\n[package]\nname = "fetch"\nedition = "2021"\n[lib]\npath = "lib.rs"\n'
        f'[dependencies]\n{name} = {{ version = "={version}", default-features = false }}\n'
    )
    metadata = json.loads(run("cargo", "metadata", "--format-version=1", cwd=folder))
    found = next(package for package in metadata["packages"] if package["name"] == name)
    return Path(found["manifest_path"]).parent
