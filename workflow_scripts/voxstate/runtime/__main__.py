"""The process of one job: `python -P __main__.py STEP --INPUT PATH... --job JSON --output PATH`.

It passes the job to the fork server if there is one, and so imports next to nothing.
With `--serve DESCRIPTOR PARENT_PID` it is that server.
"""

import os
import select
import socket
import sys

POLL_SECONDS = 0.5


def run_in_server(arguments: list[str]) -> int | None:
    """Return the exit status of the job with `arguments`, or None if it must run here.

    A job with several threads runs here, since the server's libraries are limited to one.
    """
    socket_path = os.environ.get("VOXSTATE_SERVER")
    if not socket_path or os.environ.get("OMP_NUM_THREADS") != "1":
        return None
    parent_pid = os.getppid()
    with socket.socket(socket.AF_UNIX) as connection:
        if connection.connect_ex(socket_path):
            return None
        try:
            socket.send_fds(connection, [b"\0"], [sys.stderr.fileno()])
            connection.sendall(ascii(arguments).encode() + b"\n")
            while not select.select([connection], [], [], POLL_SECONDS)[0]:
                if os.getppid() != parent_pid:
                    return 1
            status = connection.recv(1)
        except ConnectionError:  # the server ended before it accepted the job
            return None
    return status[0] if status else sys.exit("The job was killed, perhaps for its memory.")


def run_in_process(arguments: list[str]) -> int:
    """Run the job or the server that `arguments` describe, and return its exit status."""
    import importlib.util

    # The code beside this file is what the cache keys hash, whatever this Python has installed.
    package_directory = os.path.dirname(os.path.dirname(__file__))
    spec = importlib.util.spec_from_file_location(
        "voxstate", os.path.join(package_directory, "__init__.py")
    )
    assert spec is not None
    sys.modules["voxstate"] = importlib.util.module_from_spec(spec)
    from voxstate.runtime import fork_server, job_runner

    if arguments[0] == "--serve":
        return fork_server.serve_jobs(*map(int, arguments[1:]))
    fork_server.exit_with_parent()
    return job_runner.run_job(arguments)


if __name__ == "__main__":
    try:
        exit_status = None if sys.argv[1] == "--serve" else run_in_server(sys.argv[1:])
        sys.exit(run_in_process(sys.argv[1:]) if exit_status is None else exit_status)
    except KeyboardInterrupt:
        sys.exit(1)
