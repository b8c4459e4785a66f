"""Building the Dockerfile and running its image, with no Docker engine."""

import ast
import json
import os
import shlex
import shutil
import ssl
import sys
from pathlib import Path

from programs import ROOT, TOOLS, run

_PIP_SETTINGS = {"index-url", "proxy", "trusted-host", "timeout", "default-timeout", "retries", "cert"}


def build_image(scratch, context):
    buildah = [
        *("env", "BUILDAH_ISOLATION=chroot", f"TMPDIR={scratch}", "buildah", "--storage-driver=vfs"),
        *(f"--root={scratch / 'store'}", f"--runroot={scratch / 'run'}"),
    ]
    run(*buildah, "from", "--name=base", "scratch")
    run(*buildah, "add", "base", TOOLS / "base_root", "/")
    _configure_pip(Path(run(*buildah, "mount", "base").stdout.strip()))
    run(*buildah, "config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "base")
    run(*buildah, "commit", "--rm", "base", "localhost/base")
    return Image(buildah, "likewise", context, "--build-arg=BASE_IMAGE=localhost/base")


class Image:
    def __init__(self, buildah, name, context, *options):
        self._buildah, tag = buildah, f"localhost/{name}"
        self.buildah(
            "build", "--pull=never", "--network=host", "--format=docker", f"--tag={tag}", *options, context
        )
        self.config = json.loads(self.buildah("inspect", "--type=image", tag))["Docker"]["config"]
        self._container = self.buildah("from", "--pull=never", tag)
        self.root = Path(self.buildah("mount", self._container))

    def derive(self, name, context, *options):
        return Image(self._buildah, name, context, *options)

    def buildah(self, *arguments):
        return run(*self._buildah, *arguments).stdout.strip()

    def command(self, *program, env=None):
        """Run a program as buildah does: as the image's user, with its variables."""
        variables = [f"--env={name}={value}" for name, value in (env or {}).items()]
        return [*self._buildah, "run", "--network=host", *variables, self._container, "--", *program]

    def confined(self, *arguments, user=None, groups=(), mounts=(), env=None):
        """Like `docker run --read-only --tmpfs /tmp`, which buildah lacks. The entrypoint is process 1.

        `mounts` are (source, target, read only).
        """
        root, steps = self.root, []
        shared = [(Path("/dev", name), f"/dev/{name}", False) for name in ("null", "urandom")]
        steps.append(["mount", "--bind", root, root])
        for source, target, read_only in [*shared, *mounts]:
            inside = root / target.lstrip("/")
            inside.parent.mkdir(parents=True, exist_ok=True)
            if not inside.exists():
                inside.mkdir() if source.is_dir() else inside.touch()
            steps.append(["mount", "--bind", "-o", "ro" if read_only else "rw", source, inside])
        (root / "dev/shm").mkdir(exist_ok=True)
        variables = [*self.config["Env"], *(f"{name}={value}" for name, value in (env or {}).items())]
        steps += [
            ["mount", "-t", "proc", "proc", root / "proc"],
            *(["mount", "-t", "tmpfs", "-o", "noexec", "tmpfs", root / name] for name in ("tmp", "dev/shm")),
            ["mount", "-o", "remount,bind,ro", root],
            [
                *("exec", "chroot", f"--userspec={user or self.config['User']}"),
                *(f"--groups={','.join(map(str, groups))}", root, "env", "-i", *variables),
                *(*self.config["Entrypoint"], *(arguments or self.config["Cmd"])),
            ],
        ]
        script = " && ".join(shlex.join(map(str, step)) for step in steps)
        return ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", script]


def copy_checkout(destination):
    """The files that git tracks or would track, as they are now."""
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout
    names = [name for name in listed.split("\0") if (ROOT / name).is_file()]
    for name in names:
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, destination / name)
    return names


def _configure_pip(root):
    """Let pip in the stand-in base reach its index the way that this machine's pip does."""
    settings = {"cert": os.environ.get("REQUESTS_CA_BUNDLE") or ssl.get_default_verify_paths().cafile}
    # Sorted backwards, the variables (":env:.NAME") come last and so win, as they do in pip.
    for line in sorted(run(sys.executable, "-m", "pip", "config", "list").stdout.splitlines(), reverse=True):
        name, _, value = line.partition("=")
        if (name := name.rpartition(".")[2]) in _PIP_SETTINGS:
            settings[name] = ast.literal_eval(value)
    if certificates := settings.pop("cert"):
        shutil.copy(certificates, root / "etc/pip.pem")
        settings["cert"] = "/etc/pip.pem"
    lines = [f"{name} = {value}\n" for name, value in settings.items()]
    (root / "etc/pip.conf").write_text("".join(["[global]\n", *lines]))
