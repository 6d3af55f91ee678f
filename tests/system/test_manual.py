"""Runs each page's sh and python blocks in order, in a folder that holds the files they name."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import cohorts
import pandas as pd
import perf_analyzer
import pytest
import torch
from certificates import self_signed
from dicom_files import dicom, validated_model
from dicom_peers import reserve_port
from fundus_cohorts import QUICK
from harness import OCULAX, ROOT
from photos import retina, sample
from starter_inputs import small_recipe, write_inputs

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.S | re.M)
# test_ledger.py runs the first against Orthanc, and test_train_fundus.py the second on PAPILA. The
# third needs a GPU.
ELSEWHERE = ("oculax cohort pacs", "oculax cohort papila", "make gpu-pack")

# A server goes to the background once it is ready, and lasts until the next one.
PRELUDE = f"""
set -euo pipefail
stop() {{ [[ ! -s pid ]] || {{ kill $(<pid); tail --pid=$(<pid) -s 0.02 -f /dev/null; rm pid; }}; }}
trap stop EXIT
serve() {{
  stop; rm -f server.log
  OCULAX_LISTEN=127.0.0.1:50051 {OCULAX} serve "$@" >server.log 2>&1 & echo $! >pid
  until grep -qs 'Ready on' server.log; do
    kill -0 $! || {{ cat server.log; rm pid; exit 1; }}
    sleep 0.05
  done
}}
oculax() {{
  case "$*" in
    serve*) serve "${{@:2}}" ;;
    "train fundus"*) {OCULAX} "$@" {" ".join(QUICK)} ;;
    "train starter"*) {OCULAX} "$@" --teacher teacher ;;
    "train risk"*) {OCULAX} "$@" --horizon five_years ;;
    "train screen"*) {OCULAX} "$@" --steps 8 ;;
    "validate --study"*) {OCULAX} "$@" --backbone resnet18 --size 64 --no-screen --init none \\
                           --epochs 1 --folds 2 --inner-folds 2 --variants age-sex photo ;;
    load*|bench*) {OCULAX} "$@" --seconds 0.5 ;;
    *) {OCULAX} "$@" ;;
  esac
}}
make() {{ command make --dry-run $([[ $1 = -C ]] || echo -C {ROOT}) "$@" >/dev/null; }}
pip() {{ python -m pip "$@" --quiet --no-deps --no-build-isolation --upgrade --target site; }}
perf_analyzer() {{ {shlex.join(perf_analyzer.COMMAND)} "$@"; }}
SLURM_ARRAY_TASK_ID=0
"""


def script_of(page):
    script, python = PRELUDE, ""
    for language, text in BLOCK.findall(page.read_text()):
        if language == "sh" and not text.startswith(ELSEWHERE):
            script += re.sub(r" &$", "", text, flags=re.M)
        elif language == "python":
            python += text  # A block may use the names of those before it.
            script += f"python - <<'END'\n{python}END\n"
        elif language == "json":
            script += f"cat >card.json <<'END'\n{text}END\n"
    here = {
        "build/bin/oculax ": "oculax ",
        "0.0.0.0": "127.0.0.1",
        "/var/lib/oculax/": "",
        "./clients/": f"{ROOT}/clients/",
        "URL": f"file://{ROOT}",
    }
    for port in (4242, 8080, 8443, 11112, 50051):
        with reserve_port() as free:
            here[str(port)] = str(free.getsockname()[1])
    return re.sub(
        "|".join(rf"(?<![\w/]){re.escape(text)}" for text in here),
        lambda found: here[found[0]],
        script,
    )


def write_common_files(folder, network):
    for name in ("photos", "export", "others"):
        (folder / name).mkdir()
    for path in ("eye.jpg", "left.jpg", "right.jpg", "photos/1.jpg"):
        retina(600).save(folder / path)
    (folder / "export/1.dcm").write_bytes(dicom())
    (folder / "archive.csv").write_text("image,patient_id,age,sex\neye.jpg,1,54,F\n")
    table = dict(BLOCK.findall((ROOT / "docs/children.md").read_text()))["csv"]
    (folder / "visits.csv").write_text(table)
    pd.read_csv(folder / "visits.csv").to_excel(folder / "visits.xlsx", index=False)
    shutil.copy(self_signed(folder / "server.pem"), folder / "server.key")
    validated_model(folder, network).rename(folder / "site.pt")


def for_training(folder, request):
    (folder / "site.pt").unlink()
    drawn = request.getfixturevalue("drawn")
    rows = pd.read_csv(drawn)
    rows.assign(image=[drawn.parent / name for name in rows.image]).to_csv(
        folder / "eyes.csv", index=False
    )
    shutil.copy(request.getfixturevalue("trained")[1], folder / "theirs.pt")
    cohorts.visits(1200, dropout=0.1).to_excel(folder / "visits.xlsx", index=False)
    cohorts.histories(60).to_csv(folder / "myopes.csv", index=False)
    cohorts.biometry(150).to_csv(folder / "biometry.csv", index=False)


def for_models(folder, _):
    write_inputs(folder)
    (folder / "models/starter/fundus").mkdir(parents=True)
    for name in ("recipe", "refinement", "grading"):
        recipe = json.dumps(small_recipe(name, steps=30))
        (folder / f"models/starter/fundus/{name}.json").write_text(recipe)
    for name in ("odir", "biometry"):
        shutil.copy(folder / "all.csv", folder / f"{name}.csv")
    (folder / "measured.csv").rename(folder / "papila.csv")
    graded = pd.read_csv(folder / "graded.csv")
    graded[:75].to_csv(folder / "palm.csv", index=False)
    graded[75:].to_csv(folder / "idrid.csv", index=False)


def for_photos(folder, _):
    sample("coffee.png").save(folder / "others/coffee.png")
    for name in ("odir", "palm", "idrid"):
        lines = ["image,patient_id,eye,disc_x,disc_y,fovea_x,fovea_y"]
        for i in range(20):
            retina(300).rotate(i % 3).save(folder / f"{name}{i}.png")
            lines.append(f"{name}{i}.png,{name}{i},OS,48,137,149,149")
        (folder / f"{name}.csv").write_text("\n".join(lines))


class Mean(torch.nn.Module):
    def forward(self, image):
        return 24 + image.mean((1, 2, 3))


def for_own_model(folder, _):
    torch.jit.script(Mean()).save(folder / "theirs.pt")


EXTRAS = {
    "training": for_training,
    "models": for_models,
    "photos": for_photos,
    "own-model": for_own_model,
}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```sh" in page.read_text()], ids=lambda page: page.stem
)
def test_every_command_works(page, small, tmp_path, request):
    if "perf_analyzer -m" in page.read_text() and not perf_analyzer.FOLDER.exists():
        pytest.skip("perf_analyzer is not installed")
    write_common_files(tmp_path, small[0])
    if page.stem in EXTRAS:
        EXTRAS[page.stem](tmp_path, request)
    tools = ROOT / ".env" / (ROOT / "build/.preset").read_text().strip() / "bin"
    settings = os.environ | {"PATH": f"{Path(sys.executable).parent}:{tools}:{os.environ['PATH']}"}
    result = subprocess.run(
        ["bash", "-xc", script_of(page)],
        cwd=tmp_path,
        env=settings,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout[-1000:] + result.stderr[-3000:]
    assert not re.search(r'"refusal": ?\{', result.stdout)


def anchors_in(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_in(target), (path, anchor)
