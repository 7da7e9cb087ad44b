"""Installs the peers and builds the binary."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "target" / "compare"
DEBIAN_PACKAGES = [
    "nginx-light",
    "libnginx-mod-http-lua",
    "lua-cjson",
    "mosquitto",
    "mosquitto-clients",
    "openssl",
    "ripgrep",
    "wrk",
    "lua5.4",
    "python3-venv",
]
PYTHON_PACKAGES = [
    "fastapi",
    "uvicorn",
    "uvloop",
    "httptools",
    "granian",
    "mcp",
    "orjson",
    "pyjwt[crypto]",
]


def install_packages(packages: list[str]) -> None:
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ", *packages]
    states = subprocess.run(query, capture_output=True, text=True, check=False).stdout.split()
    if states == ["installed"] * len(packages):
        return
    apt = ["apt-get"] if os.geteuid() == 0 else ["sudo", "apt-get"]
    for arguments in (["update"], ["install", "--no-install-recommends", *packages]):
        subprocess.run([*apt, "-qq", *arguments], stdout=sys.stderr, check=True)


def python() -> Path:
    """The interpreter of a virtualenv that has the peers. Moonfence's workers run on it too."""
    programs = WORK / "venv" / "bin"
    installed, wanted = programs.parent / "packages.txt", "\n".join(PYTHON_PACKAGES)
    if not installed.exists() or installed.read_text() != wanted:
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        subprocess.run([programs / "pip", "install", "--quiet", *PYTHON_PACKAGES], check=True)
        installed.write_text(wanted)
    return programs / "python3"


def bun() -> Path:
    program = WORK / "node_modules" / ".bin" / "bun"
    if not program.exists():
        if not shutil.which("npm"):
            install_packages(["npm"])
        subprocess.run(["npm", "install", "--prefix", WORK, "bun"], stdout=sys.stderr, check=True)
    return program


def build() -> Path:
    target = ROOT / "target"
    command = ["cargo", "build", "--quiet", "--release", "--locked", "--target-dir", str(target)]
    subprocess.run(command, cwd=ROOT, check=True)
    return target / "release" / "moonfence"
