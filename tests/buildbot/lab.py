"""A Buildbot lab shaped like LLVM's, for the repositories of landbot's demo.

It polls llvm-project only, builds the test suite at its latest main, and collapses requests.
With LAB_CODEBASES set, it keeps the two repositories apart as codebases, which LLVM does not.
With LAB_CHECKS set, a build only runs the script check.sh of llvm-project.
"""

# Buildbot has no type information, and is installed only where the tests run it.
# mypy: disable-error-code="import-not-found,import-untyped"

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from buildbot.plugins import changes, schedulers, steps, util, worker
from buildbot.util.service import BuildbotService
from buildbot.www import rest
from twisted.application.internet import TimerService
from twisted.internet import defer

# Buildbot 4.3 writes its replies from a second thread, which Twisted does not allow. On a busy
# machine a reply then stalls now and then, and a test would fail, so they go from the main thread.
rest.threads = SimpleNamespace(deferToThread=defer.maybeDeferred)

BRANCH = "main"
WORKER = "cuda-worker"
LOGS_SUITE_COMMIT = {"clang-cuda-t4": True, "clang-cuda-l4": False}
POLL_SECONDS = 1
GATE_SECONDS = 0.1
# Unlike the repositories' names, so that only the addresses tell which is which.
CODEBASES = ("compiler", "suite")


@dataclass(frozen=True)
class Settings:
    """What the test that starts the master chooses."""

    web_port: int
    worker_port: int
    project_url: str
    suite_url: str
    user: str
    password: str
    worker_password: str
    gate: Path
    project_codebase: str
    suite_codebase: str
    only_checks: bool

    @classmethod
    def read(cls, environment: Mapping[str, str]) -> "Settings":
        project, suite = CODEBASES if "LAB_CODEBASES" in environment else ("", "")
        return cls(
            web_port=int(environment["LAB_WEB_PORT"]),
            worker_port=int(environment["LAB_WORKER_PORT"]),
            project_url=environment["LAB_PROJECT_URL"],
            suite_url=environment["LAB_SUITE_URL"],
            user=environment["LAB_USER"],
            password=environment["LAB_PASSWORD"],
            worker_password=environment["LAB_WORKER_PASSWORD"],
            gate=Path(environment["LAB_GATE"]),
            project_codebase=project,
            suite_codebase=suite,
            only_checks="LAB_CHECKS" in environment,
        )

    def codebases(self) -> dict[str, str]:
        """The address of each, by name."""
        if not self.project_codebase:
            return {"": ""}
        return {
            self.project_codebase: self.project_url,
            self.suite_codebase: self.suite_url,
        }


class Gate(BuildbotService):
    """Holds builds, as a slow worker would, while a file names the only commit to build."""

    name = "gate"

    def __init__(self, file: Path, codebase: str) -> None:
        super().__init__()
        self.file = file
        self.codebase = codebase
        self.written_at = 0
        TimerService(GATE_SECONDS, self.prompt).setServiceParent(self)

    def prompt(self) -> None:
        """Buildbot does not ask again about a refused request until it is prompted."""
        written_at = self.file.stat().st_mtime_ns
        if written_at != self.written_at:
            self.written_at = written_at
            self.master.botmaster.maybeStartBuildsForAllBuilders()

    def admits(self, _builder: Any, _worker: Any, request: Any) -> bool:
        only = self.file.read_text(encoding="utf-8")
        source = request.sources[self.codebase]
        is_forced = request.properties.getProperty("scheduler") == "force"
        return is_forced or only in ("", source.revision)


def shell(name: str, script: str, *arguments: Any) -> Any:
    """A step that runs `script` in the builder's directory, with `arguments` from $1."""
    return steps.ShellCommand(
        name=name,
        command=["sh", "-exc", script, "sh", *arguments],
        workdir=".",
        env={"LC_ALL": "C", "CMAKE_GENERATOR": "Unix Makefiles"},
        haltOnFailure=True,
        logEnviron=False,
    )


def checkout(
    name: str, url: str, directory: str, codebase: str, *, latest: bool
) -> Any:
    return steps.Git(
        name=name,
        repourl=url,
        codebase=codebase,
        branch=BRANCH,
        workdir=directory,
        alwaysUseLatest=latest,
        logEnviron=False,
    )


def checkout_suite(url: str, codebase: str, *, logs_commit: bool) -> Any:
    name = "Checkout test-suite"
    if logs_commit or codebase:
        # As at LLVM, this later Git step leaves the suite's commit in `got_revision`.
        return checkout(name, url, "llvm-test-suite", codebase, latest=True)
    script = (
        'git init --quiet --initial-branch "$2" llvm-test-suite; cd llvm-test-suite; '
        'git fetch --quiet "$1" "$2"; git reset --quiet --hard FETCH_HEAD'
    )
    return shell(name, script, url, BRANCH)


def factory(settings: Settings, *, logs_commit: bool) -> Any:
    install = util.Interpolate("%(prop:builddir)s/clang")
    sources = checkout(
        "Checkout llvm-project",
        settings.project_url,
        "llvm-project",
        settings.project_codebase,
        latest=False,
    )
    if settings.only_checks:
        tests = util.Property("tests", default="")
        check = shell("Check", 'sh llvm-project/check.sh "$1"', tests)
        return util.BuildFactory([sources, check])
    return util.BuildFactory(
        [
            sources,
            shell(
                "Build clang",
                "cmake -E rm -rf clang; "
                'cmake -Sllvm-project/llvm -Bbuild/llvm -DCMAKE_INSTALL_PREFIX="$1"; '
                "cmake --build build/llvm --target install",
                install,
            ),
            checkout_suite(
                settings.suite_url, settings.suite_codebase, logs_commit=logs_commit
            ),
            shell(
                "Configure test-suite",
                "cmake -Sllvm-test-suite -Bbuild/test-suite "
                '-DTEST_SUITE_SUBDIRS=External/CUDA -DCLANG="$1/bin/clang"',
                install,
            ),
            shell(
                "Build test-suite",
                'cmake --build build/test-suite --clean-first --target "$1"',
                util.Interpolate("%(prop:target:~all)s"),
            ),
        ]
    )


def force_scheduler(settings: Settings) -> Any:
    codebases = [
        util.CodebaseParameter(
            name,
            branch=util.StringParameter(name="branch", default=BRANCH),
            revision=util.StringParameter(name="revision", default=""),
            repository=util.FixedParameter(name="repository", default=url),
            project=util.FixedParameter(name="project", default=""),
        )
        for name, url in settings.codebases().items()
    ]
    return schedulers.ForceScheduler(
        name="force",
        builderNames=list(LOGS_SUITE_COMMIT),
        codebases=codebases,
        reason=util.StringParameter(name="reason", default="forced"),
        properties=[
            util.StringParameter(name="target", default=""),
            util.TextParameter(name="tests", default=""),
        ],
    )


def web(settings: Settings) -> dict[str, Any]:
    """Anyone may read. Forcing, rebuilding and stopping need the login."""
    return {
        "port": f"tcp:{settings.web_port}:interface=127.0.0.1",
        "auth": util.UserPasswordAuth({settings.user: settings.password}),
        "authz": util.Authz(
            allowRules=[util.AnyControlEndpointMatcher(role="committers")],
            roleMatchers=[util.RolesFromUsername(["committers"], [settings.user])],
        ),
        # The default would look avatars up on the internet.
        "avatar_methods": [],
        # A poller reports nothing that it finds on its first look, so that commit is sent here.
        "change_hook_dialects": {"base": True},
    }


def configuration(settings: Settings) -> dict[str, Any]:
    gate = Gate(settings.gate, settings.project_codebase)
    return {
        "title": "landbot's test lab",
        "titleURL": f"http://127.0.0.1:{settings.web_port}/",
        "buildbotURL": f"http://127.0.0.1:{settings.web_port}/",
        "buildbotNetUsageData": None,
        "db": {"db_url": "sqlite:///state.sqlite"},
        "www": web(settings),
        "protocols": {
            "pb": {"port": f"tcp:{settings.worker_port}:interface=127.0.0.1"}
        },
        "workers": [worker.Worker(WORKER, settings.worker_password)],
        "services": [gate],
        "change_source": [
            changes.GitPoller(
                settings.project_url,
                branches=[BRANCH],
                pollInterval=POLL_SECONDS,
                pollAtLaunch=True,
            )
        ],
        "codebaseGenerator": lambda _change: settings.project_codebase,
        "collapseRequests": True,
        "schedulers": [
            schedulers.SingleBranchScheduler(
                name=BRANCH,
                change_filter=util.ChangeFilter(branch=BRANCH),
                codebases={
                    name: {"repository": url, "branch": BRANCH, "revision": None}
                    for name, url in settings.codebases().items()
                },
                builderNames=list(LOGS_SUITE_COMMIT),
            ),
            force_scheduler(settings),
        ],
        "builders": [
            util.BuilderConfig(
                name=name,
                workernames=[WORKER],
                factory=factory(settings, logs_commit=logs_commit),
                canStartBuild=gate.admits,
            )
            for name, logs_commit in LOGS_SUITE_COMMIT.items()
        ],
    }
