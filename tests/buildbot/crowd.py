"""A Buildbot master with many builders that never build, for the benchmarks.

They copy this file to master.cfg, and write finished builds into the master's database.
"""

# Buildbot has no type information, and is installed only where the tests run it.
# mypy: disable-error-code="import-not-found,import-untyped"

import os

from buildbot.plugins import schedulers, util, worker

PORT = int(os.environ["LAB_WEB_PORT"])
NAMES = os.environ["LAB_BUILDERS"].split()

BuildmasterConfig = {
    "buildbotURL": f"http://127.0.0.1:{PORT}/",
    "buildbotNetUsageData": None,
    "db": {"db_url": "sqlite:///state.sqlite"},
    "www": {
        "port": f"tcp:{PORT}:interface=127.0.0.1",
        "avatar_methods": [],
        # Requests are counted in http.log, so it must stay one file.
        "logRotateLength": 1 << 40,
    },
    "protocols": {"pb": {"port": "tcp:0:interface=127.0.0.1"}},
    "workers": [worker.Worker("worker", "unused")],
    "schedulers": [schedulers.Triggerable(name="never", builderNames=NAMES)],
    "builders": [
        util.BuilderConfig(
            name=name, workernames=["worker"], factory=util.BuildFactory()
        )
        for name in NAMES
    ],
}
