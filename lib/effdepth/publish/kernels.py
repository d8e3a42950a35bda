"""Starting a notebook's kernel. Importing its libraries takes as long as its cells, so on Linux it is forked."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning import LocalProvisioner

_LONGEST_SOCKET_PATH = 90


def _end_with(command: multiprocessing.process.BaseProcess) -> None:
    command.join()
    os.killpg(0, signal.SIGKILL)


def _serve(arguments: list[str], environment: dict[str, str]) -> None:
    from ipykernel.kernelapp import IPKernelApp

    os.setsid()
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    os.environ.clear()
    os.environ.update(environment)
    threading.Thread(target=_end_with, args=[multiprocessing.parent_process()], daemon=True).start()
    IPKernelApp.launch_instance(arguments)


class _Fork:
    """A forked kernel, with as much of `subprocess.Popen` as Jupyter uses."""

    stdin = stdout = stderr = None

    def __init__(self, arguments: list[str], environment: dict[str, str]) -> None:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["effdepth.publish.preload"])
        self.process = context.Process(target=_serve, args=(arguments, environment))
        self.process.start()

    def poll(self) -> int | None:
        return self.process.exitcode

    wait = poll  # Jupyter waits only once it has seen the end

    def send_signal(self, _: int) -> None:
        self.process.kill()  # it has no process group to signal, so it has ended or not yet begun


class _Forking(LocalProvisioner):
    async def launch_kernel(self, cmd: list[str], **options: Any) -> Any:
        self.process: Any = _Fork(cmd[cmd.index("-f") :], options["env"])
        self.pid = self.pgid = self.process.process.pid
        return self.connection_info


def kernel_manager(environment: dict[str, str], scratch: Path) -> type[AsyncKernelManager]:
    class OwnKernel(AsyncKernelManager):
        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            # With no folders to search, the only `python3` kernel is that of the running interpreter.
            self.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
            if os.name == "posix" and len(os.fsencode(scratch)) < _LONGEST_SOCKET_PATH:
                self.transport, self.ip = "ipc", str(scratch / "k")  # kernels can't race for ports
                if sys.platform == "linux":
                    self.provisioner = _Forking(parent=self, kernel_spec=self.kernel_spec)
            arguments = [*options.get("extra_arguments", ()), "--InteractiveShellApp.ignore_cwd=True"]
            options |= {"extra_arguments": arguments}  # so that no import finds a file of the working folder
            # What a cell prints is in the notebook. The kernel's own stream only has its shutdown chatter.
            await super().start_kernel(**options | {"env": environment, "stderr": subprocess.DEVNULL})

    return OwnKernel


def kill_kernels() -> None:
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(word in " ".join(child.cmdline()) for word in ("ipykernel_launcher", "multiprocessing.forkserver")):
                for process in (*child.children(recursive=True), child):
                    process.kill()
