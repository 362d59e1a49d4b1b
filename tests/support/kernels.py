"""Kernels that start at once, each a fork of one process that has imported the large libraries.

Importing takes most of the time of a page. A forked kernel is still a process of its own, and imports
metaphorlib afresh. `python -P tests/support/kernels.py COMMAND` is `metaphorlib COMMAND` with such kernels.
"""

import gc
import multiprocessing
import os
import sys
import threading
from unittest.mock import patch

from jupyter_client.provisioning import LocalProvisioner

# These read their settings, such as HF_HOME, only once: as the first kernel starts.
_PRELOADED = [
    "ipykernel.kernelapp",
    "altair",
    "jupytext",
    "pingouin",
    "scipy.cluster",
    "transformers.modeling_layers",
    "transformers.modeling_utils",
    "transformers.models.auto.modeling_auto",
    "transformers.models.auto.tokenization_auto",
]
_FORKS = multiprocessing.get_context("forkserver")


def forked_kernels():
    """A context in which every kernel that this process starts is a fork."""
    _FORKS.set_forkserver_preload(_PRELOADED)
    return patch.object(LocalProvisioner, "launch_kernel", _launch)


async def _launch(provisioner, cmd, env, cwd=None, **_):
    assert cmd[1:3] == ["-m", "ipykernel_launcher"]
    provisioner.process = _Kernel(cmd[3:], dict(env), cwd or os.curdir)
    return provisioner.connection_info


class _Kernel:
    """As much of a `Popen` as Jupyter uses."""

    stdin = stdout = stderr = None

    def __init__(self, *settings):
        self._process = _FORKS.Process(target=_be_kernel, args=settings)
        self._process.start()

    def poll(self):
        return self._process.exitcode

    def wait(self):
        self._process.join()
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self._process.pid, number)


def _be_kernel(arguments, env, cwd):
    from ipykernel.kernelapp import launch_new_instance

    gc.freeze()
    # As it ends, a kernel signals the processes of its group.
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    launch_new_instance(arguments)


def _end_with_parent():
    multiprocessing.parent_process().join()
    os._exit(1)


if __name__ == "__main__":
    from metaphorlib.cli import console

    with forked_kernels():
        sys.exit(console())
