"""Real sshd and Slurm on the hosts of a lab."""

import functools
import tempfile
from pathlib import Path

from harness import wait_until
from lab import SHARED, Host, replace_file, run

KEY = SHARED / "key"
SSH_ALIASES = SHARED / "ssh_aliases"


@functools.cache
def configure_ssh() -> None:
    """Lets plain `ssh HOST` in as root or guest, with none of the machine's accounts or keys."""
    Path("/run/sshd").mkdir(mode=0o755)
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", KEY)
    known = SHARED / "known_hosts"
    known.write_text("* " + KEY.with_suffix(".pub").read_text())
    accounts = [f"{user}:*:0:0::{SHARED}:/bin/sh" for user in ("root", "guest")]
    accounts += [f"{user}:*:65534:65534::/:/bin/false" for user in ("nobody", "sshd")]
    replace_file("/etc/passwd", "\n".join(accounts) + "\n")
    replace_file("/etc/shadow", "")
    replace_file(
        "/etc/ssh/ssh_config",
        f"""Include {SSH_ALIASES}
        IdentityFile {KEY}
        IdentityAgent none
        GlobalKnownHostsFile {known}
        KexAlgorithms curve25519-sha256
        """,
    )
    replace_file(
        "/etc/ssh/sshd_config",
        f"""HostKey {KEY}
        AuthorizedKeysFile {KEY}.pub
        PasswordAuthentication no
        KbdInteractiveAuthentication no
        PidFile none
        """,
    )


def start_sshd(host: Host, *options: str) -> Path:
    """Gives its log."""
    log = host.serve("/usr/sbin/sshd", "-D", "-e", *options)
    wait_until(lambda: "Server listening" in log.read_text())
    return log


def start_slurm(controller: Host, nodes: list[Host]) -> dict[str, str]:
    """Each node has two CPUs. Gives the variables that Slurm's commands need."""
    folder = tempfile.mkdtemp()
    configuration = Path(folder, "slurm.conf")
    configuration.write_text(
        f"""ClusterName=lab
        SlurmctldHost={controller.name}
        AuthType=auth/none
        CredType=cred/none
        ProctrackType=proctrack/linuxproc
        TaskPlugin=task/none
        SlurmdParameters=config_overrides
        SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
        MailProg=/bin/true
        StateSaveLocation={folder}
        SlurmctldPidFile={folder}/controller.pid
        SlurmdPidFile={folder}/%n.pid
        SlurmdSpoolDir={folder}/%n
        NodeName={",".join(node.name for node in nodes)} CPUs=2
        PartitionName=all Nodes=ALL Default=YES
        """
    )
    configured = ("env", f"SLURM_CONF={configuration}")
    log = controller.serve(*configured, "/usr/sbin/slurmctld", "-D")
    wait_until(lambda: "Running as primary controller" in log.read_text())
    for node in nodes:
        node.serve(*configured, "/usr/sbin/slurmd", "-D")
    states = (*configured, "sinfo", "--noheader", "--Node", "--format=%t")
    wait_until(lambda: controller.run(*states).split() == ["idle"] * len(nodes))
    return {"SLURM_CONF": str(configuration)}
