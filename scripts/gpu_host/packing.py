"""Packs the built programs with all that they need, but for what a GPU host has or builds."""

import json
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
TOOLS = ROOT / ".env/cpu"
ARCHIVE = BUILD / "gpu-host.tar.xz"
PROGRAMS = ["oculax", "oculax-train", "unit_tests", "time_cuda_engine"]
PHOTOS = 2
UPLOAD_MIB = 54

# The host's own C library and OpenMP, and the two libraries that are built there.
LEFT_OUT = re.compile(r"ld-|lib(c|m|dl|rt|pthread|resolv|util|gomp|oculax_torch|oculax_cuda)\.so")
# Large libraries that must load, but that no GPU test calls.
NEVER_CALLED = re.compile(
    r"lib(opencv_imgcodecs|webp|Lerc"
    r"|dcmjpls|dcmimage|dcmimgle|dcmnet|openjp2|zstd|lzma|ssl"
    r"|cblas|lapack|xgboost|curl|psl|icudata|gnutls|microhttpd|sqlite3)\.so"
)
# Intel IPP within OpenCV. The stages turn it off, but the core library still calls parts of it.
NEVER_RUN = {
    "libopencv_imgproc": r"icv_(?:k0|l9|y8)_",
    "libopencv_core": r"icv_\w*(?i:dft|fft|radix|twd|bitrev|inittab)",
}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def tool(name: str) -> Path:
    return TOOLS / f"bin/x86_64-conda-linux-gnu-{name}"


def libraries_of(programs: list[Path]) -> dict[str, Path]:
    """By the names under which they are loaded."""
    found = dict(re.findall(r"(\S+) => (/\S+)", output_of("ldd", *programs)))
    libraries: dict[str, Path] = {}
    unread = list(programs)
    while unread:
        for name in re.findall(r"NEEDED.*\[(.+)\]", output_of(tool("readelf"), "-d", unread.pop())):
            if name not in libraries and not LEFT_OUT.match(name):
                # ldd lists one name for a file that has several.
                libraries[name] = Path(found.get(name, TOOLS / "lib" / name))
                if not NEVER_CALLED.match(name):
                    unread.append(libraries[name])
    return libraries


def symbols(kind: str, *files: Path) -> set[str]:
    """Each is NAME or NAME@VERSION."""
    listed = output_of(tool("nm"), "-D", "--just-symbols", f"--{kind}-only", *files)
    return set(listed.replace("@@", "@").split())


def write_stand_in(target: Path, functions: set[str]) -> None:
    """A library whose every function stops the program and says so."""
    source = "#include <stdio.h>\n#include <stdlib.h>\n"
    versions: dict[str, str] = defaultdict(str)
    for name, _, version in (function.partition("@") for function in sorted(functions)):
        source += f'void {name}() {{ fputs("{name} was not packed\\n", stderr); abort(); }}\n'
        if version:
            versions[version] += f"{name};"
    command = [tool("gcc"), "-shared", "-fPIC", f"-Wl,-soname,{target.name}", "-o", target]
    with tempfile.NamedTemporaryFile("w") as script:
        print(*(f"{v} {{{names}}};" for v, names in versions.items()), file=script, flush=True)
        command += [f"-Wl,--version-script={script.name}"] if versions else []
        subprocess.run([*map(str, command), "-xc", "-"], input=source, text=True, check=True)


def blank_unused_code(source: Path, target: Path, names: str) -> None:
    """Zeros pack to nothing. Code lies in a library's file at its own address."""
    content = bytearray(target.read_bytes())
    listed = output_of(tool("nm"), "--print-size", "--defined-only", source)
    for start, size in re.findall(rf"(?m)^(\w+) (\w+) t {names}", listed):
        content[int(start, 16) : int(start, 16) + int(size, 16)] = bytes(int(size, 16))
    target.write_bytes(content)


def copy_binary(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    output_of(tool("strip"), "--strip-unneeded", "-o", target, source)
    target.chmod(0o755)
    if source.resolve().is_relative_to(BUILD.resolve()):
        script = target.with_name("rpath.cmake")
        script.write_text(f'file(RPATH_SET FILE "{target}" NEW_RPATH "$ORIGIN/../lib")')
        output_of(TOOLS / "bin/cmake", "-P", script)
        script.unlink()


def copy_programs(folder: Path) -> None:
    programs = [BUILD / "bin" / name for name in PROGRAMS]
    libraries = libraries_of(programs)
    hollow = {name: libraries.pop(name) for name in list(libraries) if NEVER_CALLED.match(name)}
    for program in programs:
        copy_binary(program, folder / "bin" / program.name)
    for name, library in libraries.items():
        copy_binary(library, folder / "lib" / name)
        if names := NEVER_RUN.get(name.partition(".")[0]):
            blank_unused_code(library, folder / "lib" / name, names)
    wanted = symbols("undefined", *programs, *libraries.values())
    for name, library in hollow.items():
        write_stand_in(folder / "lib" / name, wanted & symbols("defined", library))


def copy_build_inputs(folder: Path) -> None:
    for headers in ("gtest", "nlohmann"):
        shutil.copytree(TOOLS / "include" / headers, folder / "include" / headers)
    for name in ("libgtest.so", "libgtest_main.so"):
        library = (TOOLS / "lib" / name).resolve()
        copy_binary(library, folder / "lib" / library.name)
        (folder / "lib" / name).symlink_to(library.name)
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    sources = [entry["file"] for entry in commands if "/oculax_torch.dir/" in entry["command"]]
    names = [str(Path(source).resolve().relative_to(ROOT)) for source in sources]
    (folder / "torch-sources.txt").write_text("\n".join(names))


def copy_data(folder: Path, photos: Path) -> None:
    shutil.copytree(BUILD / "share", folder / "share", ignore=shutil.ignore_patterns("*.pt"))
    target = folder / "data/papila/photos"  # Where the tests look, under OCULAX_DATA.
    target.mkdir(parents=True)
    chosen = sorted(photos.glob("*.jpg"))[:PHOTOS]
    if len(chosen) < PHOTOS:
        raise SystemExit(f"{photos} must hold at least {PHOTOS} .jpg files.")
    for photo in chosen:
        shutil.copyfile(photo, target / photo.name)
    # Generated Python would tie the peer server to one version of protobuf.
    described = ["--include_imports", f"--descriptor_set_out={folder / 'fundus.protoset'}"]
    output_of(TOOLS / "bin/protoc", f"-I{ROOT / 'proto'}", *described, "oculax/v1/fundus.proto")


def pack(photos: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        copy_programs(Path(name))
        copy_build_inputs(Path(name))
        copy_data(Path(name), photos)
        # The dictionary spans the three programs, which share most of their code.
        compressor = "xz --x86 --lzma2=preset=9"
        output_of("tar", "--sort=name", "-I", compressor, "-cf", ARCHIVE, "-C", name, ".")
    tracked = output_of("git", "-C", ROOT, "ls-files", "-z").split("\0")[:-1]
    archive_mib = ARCHIVE.stat().st_size / 2**20
    total_mib = archive_mib + sum((ROOT / name).lstat().st_size for name in tracked) / 2**20
    print(f"{ARCHIVE}: {archive_mib:.0f} MiB, or {total_mib:.0f} MiB with the checkout.")
    if total_mib > UPLOAD_MIB:
        raise SystemExit(f"That is over {UPLOAD_MIB} MiB. Add to NEVER_CALLED, or pack less.")
