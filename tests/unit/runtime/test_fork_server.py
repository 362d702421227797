import os
import sys

from voxstate.runtime.fork_server import start_server


def test_start_server_does_nothing_outside_linux(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(os, "environ", {})
    start_server("unused.py")
    assert "VOXSTATE_SERVER" not in os.environ
