"""A local Ray of several nodes, and a pack that loses one of them. The benchmark uses it too."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil

from lodestar.adapters.ray import local_environment

# Starts nodes of one core, under the guards of lodestar's own local Ray, until its input ends.
HOST = """
import json, sys
from ray.cluster_utils import Cluster
from lodestar.adapters.ray import LOCAL_OPTIONS

cluster, options = Cluster(), LOCAL_OPTIONS | {"num_cpus": 1, "object_store_memory": 80 << 20}
nodes = [cluster.add_node(**options) for _ in range(int(sys.argv[1]))]
print(json.dumps([cluster.address, nodes[-1].all_processes["raylet"][0].process.pid]), flush=True)
sys.stdin.read()
cluster.shutdown()
"""
# Packs on the cluster, and waits for a line before it begins, on the way, and at the end.
CALLER = """
import json, sys, time, lodestar

def pause(*said):
    print(json.dumps(said), file=sys.__stdout__, flush=True)
    return input()

def progress(stage, done, total):
    if not paused and done > total / 4:
        paused.append(pause())

sys.stdout = sys.stderr  # Ray prints there that a node has died.
address, model, corpus, folder, options = json.loads(sys.argv[1])
tokenizer, pack, paused = lodestar.load(model), lodestar.pack, []
with lodestar.ray_cluster(address) as cluster:
    pause()
    start = time.process_time()
    pack(tokenizer, corpus, folder, cluster=cluster, progress=progress, **options)
    pause(time.process_time(), time.process_time() - start)
"""
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}


class Nodes(NamedTuple):
    """`last` is the process that all the last node's workers descend from."""

    address: str
    environment: dict
    host: psutil.Process
    last: psutil.Process


def joinable_settings():
    """A local Ray has a token of its own, unless other processes are to join it."""
    return {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}


def family(process):
    return [process, *process.children(recursive=True)]


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def hosts_of(processes):
    """The addresses at both ends of these processes' sockets."""
    hosts = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            sockets = process.net_connections("inet")
            hosts |= {end.ip for each in sockets for end in (each.laddr, each.raddr) if end}
    return {host.removeprefix("::ffff:") for host in hosts}


@contextmanager
def several_nodes(count):
    with tempfile.TemporaryDirectory() as home:
        environment = local_environment(home) | joinable_settings()
        environment["RAY_health_check_period_ms"] = "500"  # A lost node is missed sooner.
        # Unless `ray.init` started it, a cluster reports that its reports are off. It has no URL.
        environment["RAY_USAGE_STATS_REPORT_URL"] = ""
        environment["RAY_TMPDIR"] = home  # Else a later `ray.init()` would look for this cluster.
        command = [sys.executable, "-c", HOST, str(count)]
        with subprocess.Popen(command, env=environment, **PIPES) as started:
            address, last = json.loads(started.stdout.readline())
            host = psutil.Process(started.pid)
            try:
                yield Nodes(address, environment, host, psutil.Process(last))
            finally:
                kill(family(host))


def seconds_of(processes):
    seconds = {}
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            seconds[process] = sum(process.cpu_times()[:2])
    return seconds


def pack_and_kill(nodes, model, corpus, folder, **options):
    """Pack from a new process, and kill a node a quarter of the way. Returns processor seconds."""
    job = json.dumps([nodes.address, *map(os.fspath, (model, corpus, folder)), options])
    with subprocess.Popen(
        [sys.executable, "-c", CALLER, job], env=nodes.environment, **PIPES
    ) as run:

        @contextmanager
        def paused():
            yield json.loads(run.stdout.readline())
            run.stdin.write("\n")

        with paused():
            before = seconds_of(family(nodes.host))
        with paused():
            after = seconds_of(lost := family(nodes.last))
            kill(lost)
        with paused() as (whole, in_pack):
            after |= seconds_of(set(family(nodes.host)) - set(lost))
    spent = {process: after[process] - before.get(process, 0) for process in after}
    return {
        "caller": in_pack,
        "caller, with its start": whole,
        "nodes": sum(spent.values()),
        "killed node": sum(spent.get(process, 0) for process in lost),
    }
