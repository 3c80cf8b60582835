"""A real S3 server, SeaweedFS, on loopback. Import `bucket` and `s3` to have those fixtures."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

HOST = "127.0.0.1"
KEY, SECRET = "lodestar-test-key", "lodestar-test-secret"
INSTALLED = Path(__file__).parents[2] / "build/seaweedfs/bin"
SERVICES = [
    f"{name}.port{kind}" for name in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]


def free_ports(count):
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def command(folder, ports):
    weed = shutil.which("weed", path=INSTALLED) or shutil.which("weed")
    if not weed:
        pytest.skip("SeaweedFS is missing: `make install` gets it, where there is micromamba")
    keys = [{"accessKey": KEY, "secretKey": SECRET}]
    user = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    flags = ports | {
        "dir": folder,
        "ip": HOST,
        "ip.bind": HOST,
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 256,
        "volume.max": 100,
        "volume.minFreeSpace": 0,
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "users.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    return [weed, "server", *(f"-{flag}={value}" for flag, value in flags.items())]


def client_settings(endpoint):
    """With all of these, a client has no reason to look for a cloud's metadata service."""
    return {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "no_proxy": HOST,
        "NO_PROXY": HOST,
    }


class S3Server:
    """`files` is pyarrow's client. Its paths are `bucket/key`."""

    def __init__(self, port):
        from pyarrow import fs

        self.endpoint = f"http://{HOST}:{port}"
        # Without the region, pyarrow would ask Amazon where the bucket is.
        self.query = f"?region=us-east-1&scheme=http&endpoint_override={HOST}:{port}"
        self.files = fs.S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            region="us-east-1",
            endpoint_override=self.endpoint,
            allow_bucket_creation=True,
        )

    def write(self, url, data):
        with self.files.open_output_stream(url.removeprefix("s3://"), compression=None) as file:
            file.write(data)

    def contents(self, url):
        """The bytes of every object under a URL, by its name there."""
        from pyarrow import fs

        root = url.removeprefix("s3://")
        found = self.files.get_file_info(fs.FileSelector(root, True, recursive=True))
        paths = [info.path for info in found if info.is_file]
        return {path[len(root) + 1 :]: self.files.open_input_file(path).read() for path in paths}


def wait_for(port, process, log):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(ConnectionError), socket.create_connection((HOST, port)):
            return
        time.sleep(0.05)
    pytest.fail(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """The server. While it runs, the environment leads every S3 client to it."""
    folder = tmp_path_factory.mktemp("s3")
    ports = dict(zip(SERVICES, free_ports(len(SERVICES)), strict=True))
    arguments, log = command(folder, ports), folder / "log"
    with pytest.MonkeyPatch.context() as patch, log.open("wb") as output:
        for name, value in client_settings(f"http://{HOST}:{ports['s3.port']}").items():
            patch.setenv(name, value)
        environment = {"HOME": str(folder), "PATH": os.defpath}
        process = subprocess.Popen(
            arguments, cwd=folder, env=environment, stdout=output, stderr=output
        )
        try:
            wait_for(ports["s3.port"], process, log)
            yield S3Server(ports["s3.port"])
        finally:
            process.kill()
            process.wait()


@pytest.fixture
def bucket(s3):
    """The URL of an empty place on the server."""
    s3.files.create_dir("tests")
    return f"s3://tests/{secrets.token_hex(4)}"
