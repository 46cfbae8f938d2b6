"""Builds the wheel (PEP 517): what `make install` puts under a prefix, pip puts under the environment's.

As a program, `backend.py PREFIX FOLDER` packs a prefix that is already installed.
"""

import base64
import hashlib
import io
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Dict, List, Optional

ROOT = Path(__file__).resolve().parents[2]
# The program is static, and the library needs nothing newer than glibc 2.17.
PLATFORMS = ["manylinux_2_17_x86_64", "manylinux2014_x86_64"]
TOOLS = ["make", "cc", "strip", "pkg-config", "tar"]


def make_variable(name: str) -> str:
    return str(re.findall(rf"^{name} := (.*)$", (ROOT / "Makefile").read_text(), re.MULTILINE)[0])


RELEASE = f"serialdiag-{make_variable('VERSION')}"
METADATA = f"""\
Metadata-Version: 2.1
Name: serialdiag
Version: {make_variable("VERSION")}
Summary: Explains why saving, loading, copying or tracing a PyTorch model failed
License: MIT, with statically linked libraries under the LGPL and other licences (see NOTICES)
Classifier: Operating System :: POSIX :: Linux
Classifier: Programming Language :: C
Description-Content-Type: text/markdown

"""


def metadata() -> bytes:
    return METADATA.encode() + b"".join(path.read_bytes() for path in ROOT.glob("README.md"))


def output(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL).stdout.decode().strip()


def missing_prerequisites() -> List[str]:
    missing = [tool for tool in TOOLS if not shutil.which(tool)]
    if missing:
        return missing
    packages = make_variable("PACKAGES").split()
    missing = [package for package in packages if not output("pkg-config", "--modversion", package)]
    present = [package for package in packages if package not in missing]
    flags = output("pkg-config", "--static", "--libs", *present).split() + ["-lbz2", "-lsupc++", "-lc"]
    folders = [flag[2:] for flag in flags if flag.startswith("-L")]
    for archive in sorted({f"lib{flag[2:]}.a" for flag in flags if flag.startswith("-l")}):
        places = [output("cc", f"-print-file-name={archive}")] + [f"{folder}/{archive}" for folder in folders]
        if not any(map(os.path.exists, places)):
            missing.append(archive)
    return missing


def check_prerequisites() -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        sys.exit(
            f"serialdiag runs only on Linux x86-64, and this is {platform.system()} {platform.machine()}"
        )
    missing = missing_prerequisites()
    if missing:
        packages = re.findall(
            r"^build=\((.*?)\)", (ROOT / "scripts/install-packages").read_text(), re.M | re.S
        )
        sys.exit(
            f"serialdiag is built from source here, and this system lacks: {', '.join(missing)}\n"
            f"On Debian or Ubuntu: sudo apt-get install {' '.join(packages[0].split())}\n"
            "The wheel that `make dist` builds on another machine needs none of these."
        )


def make(build: Path, *arguments: str) -> None:
    # A newer compiler's warning must not stop an installation.
    flags = f"CFLAGS={os.environ.get('CFLAGS', '-O2')} -Wno-error"
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    if subprocess.call(["make", "-s", jobs, f"BUILD={build}", flags, *arguments], cwd=ROOT):
        sys.exit("serialdiag could not be built; the compiler's messages are above")


def wheel_contents(prefix: Path) -> Dict[str, bytes]:
    files = {}
    for path in sorted(path for path in prefix.rglob("*") if path.is_file()):
        place = f"scripts/{path.name}" if path.parent.name == "bin" else f"data/{path.relative_to(prefix)}"
        files[f"{RELEASE}.data/{place}"] = path.read_bytes()
    info = f"{RELEASE}.dist-info"
    for name in ["LICENSE", "NOTICES"]:
        files[f"{info}/licenses/{name}"] = (prefix / "share/doc/serialdiag" / name).read_bytes()
    tags = "".join(f"Tag: py3-none-{name}\n" for name in PLATFORMS)
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: {RELEASE}\nRoot-Is-Purelib: false\n{tags}".encode()
    )
    files[f"{info}/METADATA"] = metadata()
    record = "".join(f"{name},sha256={checksum(data)},{len(data)}\n" for name, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    return files


def checksum(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


def pack_wheel(prefix: Path, folder: Path) -> str:
    name = f"{RELEASE}-py3-none-{'.'.join(PLATFORMS)}.whl"
    with zipfile.ZipFile(folder / name, "w") as wheel:
        for path, data in wheel_contents(prefix).items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (0o100755 if ".data/scripts/" in path else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: Optional[str] = None
) -> str:
    check_prerequisites()
    with tempfile.TemporaryDirectory() as build:
        make(Path(build), "install", "DESTDIR=", f"PREFIX={build}/prefix")
        return pack_wheel(Path(build, "prefix"), Path(wheel_directory))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    name = f"{RELEASE}.tar.gz"
    with tempfile.TemporaryDirectory() as build:
        archive = f"{build}/package/source.tar.gz"
        make(Path(build), archive)
        with tarfile.open(archive) as source, tarfile.open(Path(sdist_directory, name), "w:gz") as sdist:
            for member in source:
                sdist.addfile(member, source.extractfile(member))
            info = tarfile.TarInfo(f"{RELEASE}/PKG-INFO")
            info.size = len(metadata())
            sdist.addfile(info, io.BytesIO(metadata()))
    return name


if __name__ == "__main__":
    print(Path(sys.argv[2], pack_wheel(Path(sys.argv[1]), Path(sys.argv[2]))))
