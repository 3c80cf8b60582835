"""Running a function in a forked child, under caps on memory and processor time."""

import multiprocessing
import resource

import psutil

import lodestar

_CONTEXT = multiprocessing.get_context("fork")


def capped(call, cpu_seconds=10, memory=2**29, file_bytes=None):
    """A call's result, the rule that refused it, or its error as `Name: message`.

    `memory` is on top of what this process has. A child that passes a cap gives its exit code.
    """

    def child():
        space = psutil.Process().memory_info().vms + memory
        caps = {resource.RLIMIT_AS: space, resource.RLIMIT_CPU: cpu_seconds}
        caps |= {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: file_bytes}
        for kind, cap in caps.items():
            if cap is not None:
                resource.setrlimit(kind, (cap, cap))
        try:
            writer.send(call())
        except lodestar.Refusal as refusal:
            writer.send(refusal.rule)
        except BaseException as error:
            writer.send(f"{type(error).__name__}: {error}")

    reader, writer = _CONTEXT.Pipe(duplex=False)
    process = _CONTEXT.Process(target=child)
    process.start()
    writer.close()
    try:
        return reader.recv() if reader.poll(300) else "it hangs"
    except EOFError:
        process.join()
        return f"exit code {process.exitcode}"
    finally:
        process.kill()
        process.join()
        reader.close()
