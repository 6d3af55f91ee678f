"""The package, the examples, and the files in docker/."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import requests
import yaml
from certificates import self_signed
from dicom_files import dataset, tool, validated_model
from dicom_peers import Archive, send, wait_until
from harness import OCULAX, ROOT, run, run_json, serve
from photos import RETINA

TOOLS = ROOT / ".env" / (ROOT / "build/.preset").read_text().strip() / "bin"
KUBERNETES = ROOT / "docker/kubernetes"


def output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


@pytest.fixture(scope="module")
def length(starter_server):
    [reply] = run_json("predict", RETINA, "--age=54", "--sex=F", "--server", starter_server.address)
    return pytest.approx(reply["axial_length_mm"], abs=0.006)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """Unpacked outside the checkout."""
    folder = tmp_path_factory.mktemp("package")
    output("make", "-o", "build", "package", f"PRESET={TOOLS.parent.name}", cwd=ROOT)
    [archive] = (ROOT / "build/package").iterdir()
    output(TOOLS / "cmake", "-E", "tar", "xf", archive, cwd=folder)
    yield folder / "oculax"
    shutil.rmtree(folder)


def test_the_package_runs_on_its_own_libraries(package, length, drawn, tmp_path):
    def packaged(*arguments):
        traced = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(tmp_path / "loaded")}
        return output(package / "bin/oculax", *arguments, cwd=tmp_path, env=traced)

    assert (
        json.loads(packaged("predict", RETINA, "--age=54", "--sex=F", "--json"))["axial_length_mm"]
        == length
    )
    tiny = ("--backbone=resnet18", "--size=64", "--epochs=1", "--init=none", "--recipe=paper")
    packaged("train", "fundus", "--cohort", drawn, "--out=site.pt", "--no-screen", *tiny)
    loaded = "".join(path.read_text() for path in tmp_path.glob("loaded.*"))
    assert f"{package}/" in loaded
    assert str(ROOT) not in loaded


def test_a_serving_only_install_serves_and_says_what_it_lacks(length, tmp_path):
    output("make", "-o", "build", "install", "SERVING=1", f"PREFIX={tmp_path}", cwd=ROOT)
    program = tmp_path / "bin/oculax"
    files = [path for path in tmp_path.rglob("*") if path.is_file() and not path.is_symlink()]
    assert sum(path.stat().st_size for path in files) < 220e6
    predict = (program, "predict", RETINA, "--age=54", "--sex=F", "--json")
    for more in (["--heatmap", tmp_path / "h.png"], []):
        assert json.loads(output(*predict, *more, env={}))["axial_length_mm"] == length
    assert output(program, "risk", "--age=7", "--sex=F", "--ser-od=0.25", env={})
    for command in ((program, "train", "fundus"), (*predict, "--engine=torchscript")):
        failed = subprocess.run(command, capture_output=True, text=True, check=False, env={})
        assert (failed.returncode, "serving-only" in failed.stderr) == (1, True)


def test_serving_loads_neither_libtorch_nor_a_trainer(starter_server):
    maps = Path(f"/proc/{starter_server.process.pid}/maps").read_text()
    assert "liboculax_network" in maps
    if TOOLS.parent.name == "cpu":
        assert not re.findall(r"libtorch|xgboost|libsvm|imgcodecs", maps)


def test_the_package_needs_no_newer_glibc_than_the_pinned_one(package):
    [pinned] = re.findall(r"sysroot_linux-64=2\.(\d+)", (ROOT / "environment.yml").read_text())
    ours = [package / "bin/oculax", *package.glob("lib/liboculax*.so")]
    needed = output(TOOLS / "x86_64-conda-linux-gnu-objdump", "-p", *ours)
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needed))) <= int(pinned)


def test_no_library_is_loaded_from_the_current_folder(tmp_path):
    (tmp_path / "libstdc++.so.6").write_text("not a library")
    assert output(OCULAX, "--version", cwd=tmp_path)


def test_an_outside_project_embeds_the_library(package, length, tmp_path):
    compiler = f"-DCMAKE_CXX_COMPILER={TOOLS}/x86_64-conda-linux-gnu-g++"
    source = package / "share/oculax/examples/embed"
    output(
        TOOLS / "cmake", "-S", source, "-B", tmp_path, compiler, f"-DCMAKE_PREFIX_PATH={package}"
    )
    output(TOOLS / "cmake", "--build", tmp_path)
    assert float(output(tmp_path / "estimate", RETINA, "54", "F").split()[0]) == length


def test_the_example_client(starter_server, length):
    text = output(ROOT / "build/bin/example_client", starter_server.address, RETINA, "54", "F")
    assert float(text.split()[0]) == length


def test_make_serve_prints_the_pages_address():
    command = ["make", "--silent", "--old-file=build", "serve", "HTTP=127.0.0.1:0"]
    with subprocess.Popen(
        command,
        cwd=ROOT,
        env={"PATH": os.environ["PATH"], "OCULAX_LISTEN": "127.0.0.1:0"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as make:
        try:
            address = next(
                url for line in make.stdout for url in re.findall(r"http://[\d.:]+\d", line)
            )
            assert "Drop photos" in requests.get(address, timeout=10).text
        finally:
            os.killpg(make.pid, signal.SIGTERM)


def test_every_command_has_an_example():
    def check(*words):
        text = run(*words, "--help").stdout
        below = re.findall(r"^  (\w+) ", text.partition("SUBCOMMANDS:")[2], re.M)
        assert below or f"oculax {' '.join(words)}" in text.partition("Example")[2], words
        return sum((check(*words, name) for name in below), 0 if below else 1)

    assert check() >= 17


def manifests(name):
    return {
        each["kind"]: each
        for each in yaml.safe_load_all(output(tool("kustomize"), "build", KUBERNETES / name))
    }


def localised(settings, folder):
    """A container's config file, on loopback and with its paths in `folder`."""
    settings = re.sub(r"0\.0\.0\.0:\d+", "127.0.0.1:0", settings)
    settings = re.sub(r'"/(secrets|models|var)[^"]*/([^/"]+)"', r'"\2"', settings)
    (folder / "oculax.toml").write_text(settings)
    return folder / "oculax.toml"


@pytest.mark.parametrize(("name", "kind"), [("base", "Deployment"), ("dicom", "StatefulSet")])
def test_the_manifests_settings_start_a_server_that_passes_its_probes(name, kind, small, tmp_path):
    objects = manifests(name)
    assert ("HorizontalPodAutoscaler" in objects) == (name == "base")
    for file in ("tls.crt", "tls.key", "ca.crt"):
        shutil.copy(
            self_signed(tmp_path / "pem") if file == "tls.crt" else tmp_path / "pem",
            tmp_path / file,
        )
    (tmp_path / "tokens").write_text(f"viewer {'t' * 32}")
    validated_model(tmp_path, small[0]).rename(tmp_path / "site.pt")
    config = localised(objects["ConfigMap"]["data"]["oculax.toml"], tmp_path)
    with serve("--config", config, "--metrics=127.0.0.1:0") as server:
        url = server.url("Metrics on ")
        [container] = objects[kind]["spec"]["template"]["spec"]["containers"]
        assert container["imagePullPolicy"] == "IfNotPresent"
        # The buffers that docs/api.md lists for gRPC come to 4 GiB.
        assert int(container["resources"]["limits"]["memory"].removesuffix("Gi")) > 4
        for probe in ("readinessProbe", "livenessProbe"):
            assert requests.get(url + container[probe]["httpGet"]["path"]).ok
        check = [ROOT / "docker/healthcheck.sh"], {"OCULAX_METRICS": url, "PATH": os.defpath}
        output(*check[0], env=check[1])
    assert subprocess.run(check[0], env=check[1], capture_output=True, check=False).returncode != 0


def test_the_gpu_and_study_manifests_build(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [container] = manifests("gpu")["Deployment"]["spec"]["template"]["spec"]["containers"]
    assert (container["image"], container["resources"]["limits"]["nvidia.com/gpu"]) == (
        "oculax:cuda",
        1,
    )
    study = manifests("study")["Job"]["spec"]
    assert study["backoffLimitPerIndex"] > 0
    assert study["template"]["spec"]["restartPolicy"] == "Never"
    [job] = study["template"]["spec"]["containers"]
    last = [word.replace("$(JOB_COMPLETION_INDEX)", "99") for word in job["args"]]
    assert (
        "xception.safetensors is neither" in run(*last, expect=1).stderr
    )  # Its options are all known.


def test_the_compose_settings_make_a_working_node(tmp_path):
    compose = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())
    assert all(
        port.startswith("127.0.0.1:")
        for each in compose["services"].values()
        for port in each["ports"]
    )
    orthanc = json.loads((ROOT / "docker/orthanc.json").read_text())
    config = localised((ROOT / "docker/oculax.toml").read_text(), tmp_path)
    with (
        Archive().start() as archive,
        serve("--config", config, f"--dicom-pacs=PACS@127.0.0.1:{archive.port}") as server,
    ):
        port = int(re.findall(r"DICOM node .*:(\d+)", server.log.read_text())[0])
        titles = {"calling": orthanc["DicomAet"], "called": orthanc["DicomModalities"]["oculax"][0]}
        assert send(port, dataset(), **titles) == [0]
        wait_until(lambda: len(archive.stored) == 2)
