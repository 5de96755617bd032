"""The app's start script and --zeroconf, each in a network namespace that the test makes for it."""

import json
import os
import runpy
import socket
import socketserver
import subprocess
import sys
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from support import EDGESV, ROOT, need, need_program, run, started, wait_until

ADDON = ROOT / "firmware_host" / "addon"
SUPERVISOR, NEIGHBOUR = "172.30.32.2", "172.30.33.7"
STATUS = """
import http.client, sys
as_the_page = {"X-Edgesv-Token": "none"}
for source, headers in ((sys.argv[1], as_the_page), (sys.argv[1], {}), (sys.argv[2], as_the_page)):
    connection = http.client.HTTPConnection("127.0.0.1", 8099, source_address=(source, 0))
    connection.request("GET", "/api/state", headers=headers)
    print(connection.getresponse().status)
"""
WATCH = """
import http.client
(connection := http.client.HTTPConnection("127.0.0.1", 8098)).request("GET", "/")
print(connection.getresponse().status)
"""
BROWSE = """
import threading, zeroconf
def changed(zeroconf, service_type, name, state_change):
    info = state_change.name == "Added" and zeroconf.get_service_info(service_type, name)
    print(state_change.name, name, info and (info.parsed_addresses(), info.port), flush=True)
zeroconf.ServiceBrowser(zeroconf.Zeroconf(), "_wyoming._tcp.local.", [changed])
threading.Event().wait()
"""


@pytest.fixture
def inside():
    """The start of a command that runs in a new namespace, with only a loopback interface."""
    need_program("ip")
    unshare = [need_program("unshare"), "--net", "--map-root-user"]
    need(subprocess.run([*unshare, "true"], capture_output=True).returncode == 0, "network namespaces")
    addresses = f"ip addr add {NEIGHBOUR} dev lo; ip addr add {SUPERVISOR} dev lo"
    route = f"ip route add 224.0.0.0/4 dev lo src {NEIGHBOUR}"
    script = f"PATH=$PATH:/usr/sbin; ip link set lo up multicast on; {addresses}; {route}; echo ready; exec cat"
    with started(*unshare, "sh", "-ec", script) as holder:
        holder.out.until("ready")
        yield [need_program("nsenter"), f"--target={holder.pid}", "--net", "--user", "--preserve-credentials"]


class Supervisor(BaseHTTPRequestHandler):
    def do_GET(self):
        broker = {"host": "127.0.0.1", "port": 1883, "ssl": False, "username": "addons", "password": "p@ss/word"}
        self.answer(broker if self.path == "/services/mqtt" else None)

    def do_POST(self):
        self.server.posted[self.path] = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer({"uuid": "0"})

    def answer(self, data):
        self.send_response_only(200 if data else 400)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"result": "ok", "data": data}).encode())


def test_the_addon_describes_itself_consistently():
    config = yaml.safe_load((ROOT / "config.yaml").read_text())
    labels = yaml.safe_load((ROOT / "translations" / "en.yaml").read_text())
    assert config["version"] == version("edgesv") and config["options"]["confirm"] == "campplus"
    assert config["options"].keys() == config["schema"].keys() == labels["configuration"].keys()
    flags = run("wyoming", "--help").stdout
    assert all(f"--{name.replace('_', '-')} " in flags for name in config["options"])
    # The Supervisor takes every config file in a repository for an app, and builds from that file's folder.
    tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).split()
    assert [path for path in tracked if Path(path).stem == "config"] == ["config.yaml"] and "Dockerfile" in tracked
    assert yaml.safe_load((ROOT / "repository.yaml").read_text())["name"] and "[PORT:8098]" in config["watchdog"]


def test_the_addon_wires_the_broker_discovery_and_ingress(inside, tmp_path):
    # The script runs as it is, but on the default model alone, because the test cannot download a network.
    program = (
        "import edgesv, runpy, sys; load = edgesv.load_model; sys.argv.pop(0)\n"
        "edgesv.load_model = lambda path, backend, confirm: print('confirm', confirm) or input() or load()\n"
        "runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    options = yaml.safe_load((ROOT / "config.yaml").read_text())["options"]
    (tmp_path / "options.json").write_text(json.dumps(options | {"upstream": "tcp://127.0.0.1:10300"}))
    subprocess.run(
        [need_program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "addons", "p@ss/word"], check=True
    )
    (tmp_path / "broker.conf").write_text(f"user root\nlistener 1883 127.0.0.1\npassword_file {tmp_path / 'users'}\n")
    with (
        socketserver.UnixStreamServer(str(tmp_path / "api"), Supervisor) as supervisor,
        started(*inside, need_program("mosquitto"), "-c", tmp_path / "broker.conf") as broker,
    ):
        supervisor.posted, environment = {}, os.environ | {"SUPERVISOR_SOCKET": str(tmp_path / "api")}
        threading.Thread(target=supervisor.serve_forever, args=(0.02,), daemon=True).start()
        broker.err.until("running")
        with started(*inside, sys.executable, "-c", program, ADDON / "start.py", tmp_path, env=environment) as addon:
            addon.out.until("confirm campplus")
            assert subprocess.check_output([*inside, sys.executable, "-c", WATCH]) == b"200\n"  # while it downloads
            addon.stdin.write(b"\n")
            assert f"no voices in {tmp_path / 'voices'}" in "".join(addon.err.until("Listening on tcp://0.0.0.0:10301"))
            broker.err.until("u'addons'")
            wait_until(lambda: supervisor.posted)
            statuses = subprocess.check_output([*inside, sys.executable, "-c", STATUS, SUPERVISOR, NEIGHBOUR])
            assert subprocess.check_output([*inside, sys.executable, "-c", WATCH]) == b"200\n"
            addon.terminate()
            assert addon.wait(30) == 0
        supervisor.shutdown()
    uri = f"tcp://{os.uname().nodename}:10301"
    assert supervisor.posted == {"/discovery": {"service": "wyoming", "config": {"uri": uri}}}
    assert statuses.split() == [b"200", b"401", b"403"]


def test_the_watchdog_reports_a_proxy_that_no_longer_answers():
    app = runpy.run_path(ADDON / "start.py")
    app["has_started"].set()
    with socket.create_server(("127.0.0.1", 0)) as frozen, HTTPServer(("127.0.0.1", 0), app["Watchdog"]) as server:
        app["proxy_answers"].__globals__.update(PORT=frozen.getsockname()[1], PING_SECONDS=0.1)
        threading.Thread(target=server.handle_request).start()
        (connection := HTTPConnection(*server.server_address)).request("GET", "/")
        assert connection.getresponse().status == 503


def test_zeroconf_announces_the_proxy_and_withdraws_it(inside):
    command = *inside, *EDGESV, "wyoming", "--upstream", "tcp://:10300", "--zeroconf"
    with (
        started(*inside, sys.executable, "-c", BROWSE) as browser,
        started(*command, "--uri", "tcp://0.0.0.0:10301") as proxy,
    ):
        found = browser.out.until("Added")[-1]
        assert "edgesv" in found and f"(['{NEIGHBOUR}'], 10301)" in found
        proxy.err.until("Listening")
        # The default page is taken by now, which stops no proxy; but this one cannot be announced.
        with started(*command, "--uri", "tcp://:10302") as hidden:
            assert hidden.wait(60) == 2
            assert "no page" in hidden.err.all() and "other machines can reach" in hidden.err.all()
        proxy.terminate()
        browser.out.until("Removed")
        assert proxy.wait(30) == 0
