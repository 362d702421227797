"""Local jobs fork from one process, since importing SciPy takes longer than most of them.

Snakemake still starts a process for each job. That client sends its arguments and its standard
error, and exits with the fork's status. If the client is stopped, the fork stops too.
"""

import ast
import atexit
import contextlib
import gc
import importlib
import os
import shutil
import signal
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from typing import Any

from voxstate.runtime.job_runner import run_job

POLL_SECONDS = 0.5
# Libraries read these once, when they are imported.
THREAD_COUNT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
PRELOADED_MODULES = (
    "scipy.ndimage",
    "scipy.optimize",
    "voxstate.features.acoustic.extractor",
    "voxstate.steps.raise_on_validation_errors",
    "voxstate.steps.train_model",
    "voxstate.steps.fit_confounds",
)


def start_server(step_script: str) -> None:
    """Start `step_script` as a server for the jobs of this process, until this process ends."""
    if sys.platform != "linux":  # on macOS, system libraries such as Accelerate crash after a fork
        return
    socket_directory = tempfile.mkdtemp(prefix="voxstate-")  # which only this user can enter
    socket_path = os.path.join(socket_directory, "jobs")
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(socket_path)
        except OSError:  # the path is too long for a socket, so each job runs in its own process
            os.rmdir(socket_directory)
            return
        listener.listen()
        descriptor = listener.fileno()
        server = subprocess.Popen(
            [sys.executable, "-P", step_script, "--serve", str(descriptor), str(os.getpid())],
            env=os.environ | dict.fromkeys(THREAD_COUNT_VARIABLES, "1"),
            pass_fds=[descriptor],
            start_new_session=True,  # Ctrl-C is for Snakemake to pass on
        )
    os.environ["VOXSTATE_SERVER"] = socket_path
    # The server removes the directory too, in case it outlives this process.
    atexit.register(shutil.rmtree, socket_directory, ignore_errors=True)
    atexit.register(server.wait)
    atexit.register(server.terminate)


def exit_with_parent() -> None:
    """Exit when the parent process ends. An orphan would compete with the next run for cores."""
    parent_pid = os.getppid()

    def wait_for_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(POLL_SECONDS)

    _exit_after(wait_for_parent)


def _exit_after(blocking_call: Callable[[], Any]) -> None:
    def wait_and_exit() -> None:
        with contextlib.suppress(OSError):
            blocking_call()
        os._exit(1)

    threading.Thread(target=wait_and_exit, daemon=True).start()


class _JobServer(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    max_children = sys.maxsize  # Snakemake sets the limit

    def finish_request(self, request: Any, client_address: Any) -> None:
        self.socket.close()
        with contextlib.suppress(ConnectionError):  # the client was stopped
            descriptors = socket.recv_fds(request, 1, 1)[1]
            line = request.makefile().readline()
            if line.endswith("\n"):
                os.dup2(descriptors[0], sys.stderr.fileno())
                _exit_after(lambda: request.recv(1))
                request.sendall(bytes([run_job(ast.literal_eval(line))]))


def serve_jobs(listener_descriptor: int, parent_pid: int) -> int:
    """Fork for each connection to `listener_descriptor`, until the process `parent_pid` ends.

    The server starts no thread, since a fork would copy its locks in any state.
    """
    with _JobServer("", socketserver.BaseRequestHandler, bind_and_activate=False) as server:
        server.socket.close()
        server.socket = socket.socket(fileno=listener_descriptor)
        server.timeout = POLL_SECONDS
        socket_directory = os.path.dirname(server.socket.getsockname())
        atexit.register(shutil.rmtree, socket_directory, ignore_errors=True)
        for module_name in PRELOADED_MODULES:
            importlib.import_module(module_name)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # closing waits for the forks
        gc.freeze()  # or each fork's collector would visit, and so copy, all of that memory
        while os.getppid() == parent_pid:
            server.handle_request()
            server.collect_children()
    return 0
