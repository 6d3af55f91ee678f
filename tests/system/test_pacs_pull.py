"""`cohort pacs` against Orthanc, and against archives that misbehave."""

import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlparse

import pytest
import requests
from archives import DAY, conflicts_in, orthanc, pairs_in, patients, reaching, traps
from drawn_archive import lengths
from harness import run

PROTOCOLS = ["get", "move", "web"]


def pull(pacs, out, *options, expect=0):
    plain = ("--identified", "--no-screen", "--from=2022-01-01", "--to=2023-12-31")
    return run("cohort", "pacs", *pacs, "--out", out, *plain, *options, expect=expect)


def everyone(count):
    return pytest.approx({(f"P{i}", "OD"): 22 + i / 100 for i in range(count)})


@pytest.fixture(scope="module")
def trapped(tmp_path_factory):
    objects, pairs, conflicts = traps()
    with orthanc(tmp_path_factory.mktemp("orthanc")) as pacs:
        pacs.add(objects)
        yield pacs, pairs, conflicts


@contextmanager
def relay(pacs, meddle):
    """DICOMweb by way of `meddle(handler, reply)`, which may change the reply or answer itself."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            reply = requests.get(pacs.root + self.path, headers={"Accept": self.headers["Accept"]})
            self.body, self.status, self.more = reply.content, reply.status_code, {}
            meddle(self, len(paths))
            self.send_response(self.status)
            self.send_header("Content-Type", reply.headers["Content-Type"])
            for name, value in self.more.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(self.body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield ("--pacs", f"http://127.0.0.1:{server.server_port}/dicom-web"), paths
        server.shutdown()


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_trap_gives_a_wrong_pair(trapped, protocol, tmp_path):
    pacs, pairs, conflicts = trapped
    pull(reaching(pacs, protocol), tmp_path)
    assert pairs_in(tmp_path / "cohort.csv") == pairs
    assert conflicts_in(tmp_path / "conflicts.csv") == conflicts
    fewer = ("--modalities=XC", "--out", tmp_path)
    assert (
        "--overwrite" in run("cohort", "pacs", *reaching(pacs, protocol), *fewer, expect=2).stderr
    )


def test_short_pages_busy_replies_and_cut_bodies_lose_nothing(trapped, tmp_path):
    retrievals = []

    def meddle(reply, number):
        if number == 2:
            reply.status = 503
        elif "limit" in parse_qs(urlparse(reply.path).query):
            page = json.loads(reply.body)[:3]
            reply.body, reply.status = (json.dumps(page).encode(), 200) if page else (b"", 204)
        else:
            retrievals.append(number)
            reply.body = reply.body[: -200 if len(retrievals) in (2, 30) else None]

    with relay(trapped[0], meddle) as (pacs, _):
        pull(pacs, tmp_path)
    assert pairs_in(tmp_path / "cohort.csv") == trapped[1]


def test_a_pull_resumes_and_fetches_only_what_it_lacks(trapped, tmp_path):
    state = {"left": 25}

    def meddle(reply, _):
        state["left"] -= "?" not in reply.path
        if state["left"] < 0:
            reply.status = 502

    def fetched(paths):
        return [path for path in paths if "?" not in path]

    with relay(trapped[0], meddle) as (pacs, paths):
        assert "run this again to resume" in pull(pacs, tmp_path, "--retries=0", expect=1).stderr
        assert not (tmp_path / "cohort.csv").exists()
        done = set(fetched(paths)[:23])
        state["left"] = 1000
        paths.clear()
        pull(pacs, tmp_path)
        assert len(done & set(fetched(paths))) <= 1, "Orthanc may respell one ID"
        paths.clear()
        pull(pacs, tmp_path)
        assert len(fetched(paths)) <= 6, "only conflicts and that ID are read again"
    assert pairs_in(tmp_path / "cohort.csv") == trapped[1]


def test_only_the_configured_pacs_is_contacted(trapped, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        url = f"http://127.0.0.1:{other.getsockname()[1]}"

        def redirect(reply, _):
            reply.status, reply.more = 302, {"Location": url}

        with relay(trapped[0], redirect) as (pacs, _):
            assert "redirects" in pull(pacs, tmp_path / "a", expect=1).stderr
        monkeypatch.setenv("http_proxy", url)
        monkeypatch.setenv("no_proxy", "")
        pull(reaching(trapped[0], "web"), tmp_path / "b")
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


@pytest.mark.parametrize("address", ["PACS@127.0.0.1:{}", "http://127.0.0.1:{}/dicom-web"])
def test_a_silent_pacs_is_given_up_on(address, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        pacs = ("--pacs", address.format(silent.getsockname()[1]))
        said = pull(pacs, tmp_path, "--timeout-seconds=1", "--retries=0", expect=1).stderr
    assert "took too long" in said


def test_a_login_comes_from_a_file(tmp_path):
    users = {"AuthenticationEnabled": True, "RegisteredUsers": {"user": "sesame"}}
    with orthanc(tmp_path / "pacs", **users) as pacs:
        pacs.session.auth = ("user", "sesame")
        pacs.add(patients(1))
        assert "HTTP 401" in pull(reaching(pacs, "web"), tmp_path / "c", expect=1).stderr
        (tmp_path / "login").write_text("user:sesame\n")
        pull(reaching(pacs, "web"), tmp_path / "c", "--pacs-authorization", tmp_path / "login")
    assert pairs_in(tmp_path / "c/cohort.csv") == everyone(1)


def test_a_limit_on_matches_is_worked_around_or_reported(tmp_path):
    with orthanc(tmp_path / "pacs", LimitFindResults=4) as pacs:
        pacs.add(patients(20, date=None))
        for protocol in ("get", "web"):
            pull(reaching(pacs, protocol), tmp_path / protocol)
            assert pairs_in(tmp_path / protocol / "cohort.csv") == everyone(20)
        pacs.add(lengths(23, 23, DAY, PatientID=f"Q{i}") for i in range(5))
        assert "2023-03-01" in pull(reaching(pacs, "get"), tmp_path / "get", expect=1).stderr


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_lost_instance_and_a_merge_are_followed(protocol, tmp_path):
    objects = list(patients(3))
    other_eye = lengths(None, 25, DAY, PatientID="P0", StudyInstanceUID=objects[1].StudyInstanceUID)
    out = tmp_path / "out"
    with orthanc(tmp_path / "pacs", MaximumStorageCacheSize=0) as pacs:
        names = pacs.add([other_eye, *objects])
        stored = [path for path in (tmp_path / "pacs/storage").rglob("*") if path.is_file()]
        (lost,) = (p for p in stored if other_eye.SOPInstanceUID.encode() in p.read_bytes())
        lost.unlink()
        said = pull(reaching(pacs, protocol), out, "--retries=0", expect=1).stderr
        assert "did not come whole: 1" in said
        # Orthanc's DICOMweb cannot even list the rest of a study that has lost a file.
        assert len(pairs_in(out / "cohort.csv")) == (2 if protocol == "web" else 3)

        # P2's length turns out to be another patient's.
        for name in (names[0], names[-1]):
            pacs.call("DELETE", f"/instances/{name}")
        objects[-1].PatientID = "elsewhere"
        pacs.add(objects[-1:])
        pull(reaching(pacs, protocol), out)
    assert pairs_in(out / "cohort.csv") == everyone(2)
    assert len(list(out.glob("photos/*.dcm"))) == 2
