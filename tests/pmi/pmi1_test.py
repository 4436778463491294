"""PMI-1 spoken by hand, on one host and on several, and what else each rank is offered."""

import os
import unittest

from harness import SIDEBAND, Case, python, shell
from stand_in import OnHosts

CLIENT = """
rank, size = int(os.environ["PMI_RANK"]), int(os.environ["PMI_SIZE"])
link = open(int(os.environ["PMI_FD"]), "r+b", buffering=0)
def send(text):
    link.write(text.encode() + b"\\n")
def ask(text):
    send(text)
    return dict(each.split("=", 1) for each in link.readline().decode().split())
def say(*words):
    os.write(1, " ".join(map(str, words)).encode() + b"\\n")
def get(key):
    return ask(f"cmd=get kvsname={store} key={key}").get("value")
def barrier():
    assert ask("cmd=barrier_in") == {"cmd": "barrier_out", "rc": "0"}
def spawn(*commands):
    for number, (count, *words) in enumerate(commands, 1):
        send(f"mcmd=spawn\\nnprocs={count}\\nexecname={words[0]}\\nargcnt={len(words) - 1}")
        for index, word in enumerate(words[1:], 1):
            send(f"arg{index}={word}")
        send(f"totspawns={len(commands)}\\nspawnssofar={number}")
        send("preput_num=1\\npreput_key_0=PORT\\npreput_val_0=harbour\\ninfo_num=0\\nendcmd")
    return ask("")
assert ask("cmd=init pmi_version=1 pmi_subversion=1")["rc"] == "0"
store = ask("cmd=get_my_kvsname")["kvsname"]
"""


def client(script: str) -> list[str]:
    return python(f'{CLIENT}{script}\nassert ask("cmd=finalize")["cmd"] == "finalize_ack"')


class Protocol(Case):
    mapping = "(vector,(0,1,4))"

    def test_puts_are_seen_after_each_barrier(self) -> None:
        script = """
for turn in "ab":
    assert ask(f"cmd=put kvsname={store} key=k{rank} value={turn}={rank}")["rc"] == "0"
    barrier()
    assert [get(f"k{each}") for each in range(size)] == [f"{turn}={each}" for each in range(size)]
    barrier()
say(get("missing"), get("PMI_process_mapping"), ask("cmd=get_appnum")["appnum"])"""
        outcome = self.launch("-n", "4", *client(script))
        self.assert_lines(outcome, *[f"None {self.mapping} 0"] * 4)

    def test_names(self) -> None:
        script = """
def tell(request):
    reply = ask(f"cmd={request} service=ocean port=p{rank}")
    say(request, reply["cmd"], reply.get("port", reply["rc"]))
for who, request in (0, "publish"), (3, "publish"), (3, "lookup"), (0, "unpublish"), (2, "lookup"):
    if rank == who:
        tell(request + "_name")
    barrier()"""
        self.assert_lines(
            self.launch("-n", "4", *client(script)),
            "publish_name publish_result 0",
            "publish_name publish_result -1",
            "lookup_name lookup_result p0",
            "unpublish_name unpublish_result 0",
            "lookup_name lookup_result -1",
        )

    def test_abort_gives_the_status(self) -> None:
        for code, status in (7, 7), (256, 1), (0, 0):
            script = f"if rank == 3: send('cmd=abort exitcode={code}')\ntime.sleep(600)"
            outcome = self.launch("-n", "4", "--keep-going", *client(script))
            message = f"rank 3 on .* called MPI_Abort with code {code}" if status else "^$"
            self.assert_fails(outcome, status, message)

    def test_a_rank_that_never_comes_ends_the_job(self) -> None:
        outcome = self.launch("-n", "4", *client("if rank == 3: sys.exit()\nbarrier()"))
        self.assert_fails(outcome, 1, "rank 3 on .* exited without calling MPI_Finalize")

    def test_spawn(self) -> None:
        report = """
barrier()
facts = os.environ["PMI_SPAWNED"], os.environ["MARK"], get("PORT"), ask("cmd=get_appnum")["appnum"]
say(rank, size, *facts, sys.argv[1:])"""
        self.write("child.py", client(report)[-1])
        script = """
child = sys.executable, "child.py"
if rank == 3: say(spawn((2, *child, "a b"), (1, *child)))"""
        self.assert_lines(
            self.launch("-n", "4", "-x", "MARK=m", *client(script)),
            "{'cmd': 'spawn_result', 'rc': '0'}",
            "0 3 1 m harbour 0 ['a b']",
            "1 3 1 m harbour 0 ['a b']",
            "2 3 1 m harbour 1 []",
        )

    def test_a_spawn_that_fails(self) -> None:
        outcome = self.launch("-n", "1", *client("say(spawn((1, './absent')))"))
        self.assertRegex(outcome.out, "'rc': '-1', 'msg': '.*absent:_No_such_file")
        script = "spawn((1, 'sh', '-c', 'exit 9')); time.sleep(600)"
        outcome = self.launch("-n", "1", *client(script))
        self.assert_fails(outcome, 9, "spawned job 2, which failed: rank 0 .* status 9")

    def test_parent_and_child_end_together(self) -> None:
        stay, leave = "time.sleep(600)", "sys.exit()"
        for parent, child, status, message in (
            (stay, f"send('cmd=abort exitcode=0'); {stay}", 0, "^$"),
            (stay, leave, 1, "spawned job 2, which exited without calling MPI_Finalize"),
            (f"barrier(); {leave}", stay, 1, "rank 0 on .* exited without calling MPI_Finalize"),
            ("pass", "time.sleep(0.3); sys.exit(9)", 9, "spawned job 2, which failed"),
        ):
            self.write("child.py", client(child)[-1])
            script = f"spawn((1, sys.executable, 'child.py')); {parent}"
            self.assert_fails(self.launch("-n", "1", *client(script)), status, message)

    def test_the_timeout_covers_a_child(self) -> None:
        outcome = self.launch("-n", "1", "--timeout", "1", *client("spawn((1, 'sleep', '600'))"))
        self.assert_fails(outcome, 124, "timed out")

    def test_nonsense_fails_the_job(self) -> None:
        for request, cause in ("hello", '"hello" is not a command'), ("cmd=x", 'no command "x"'):
            outcome = self.launch("-n", "1", *client(f"send({request!r}); time.sleep(600)"))
            self.assert_fails(outcome, 1, "rank 0 on .* made a PMI request that failed.*" + cause)


class ProtocolOnHosts(OnHosts, Protocol):
    placing = ("-H", "a,localhost:2,b", "--fan-out", "1")
    mapping = "(vector,(0,1,1),(1,1,2),(2,1,1))"


class Offer(Case):
    def test_a_nested_job_has_its_own_world(self) -> None:
        inner = client("barrier(); say(rank, size, os.environ['PMIX_RANK'])")
        outcome = self.launch("-n", "2", SIDEBAND, "run", "-n", "3", *inner)
        self.assert_lines(outcome, *["0 3 0", "1 3 1", "2 3 2"] * 2)

    def test_another_launchers_variables_are_not_inherited(self) -> None:
        self.environment.update(PMI_SPAWNED="1", PMIX_SERVER_URI2="x", PMIX_MCA_mine="kept")
        script = "echo ${PMI_SPAWNED-} ${PMIX_SERVER_URI2-} $PMIX_MCA_mine"
        self.assert_lines(self.launch(*shell(script)), "kept")

    def test_it_can_be_declined(self) -> None:
        script = shell("env | grep ^PMI; exec ls /proc/self/fd")
        outcome = self.launch(SIDEBAND, "run", "--no-mpi", *script)
        self.assert_lines(outcome, "0", "1", "2", "3")

    def test_the_library_is_not_loaded_for_a_caller_without_the_namespace(self) -> None:
        script = """
import socket
port = int(os.environ["PMIX_SERVER_URI4"].rpartition(":")[2])
with socket.create_connection(("127.0.0.1", port)) as link:
    link.sendall(bytes(4096))
    print(link.recv(1), flush=True)
sys.stdin.read()"""
        job = self.start(*python(script))
        self.assertEqual(job.out.line(), "b''")
        with open(f"/proc/{job.pid}/maps") as maps:
            self.assertNotIn("libpmix", maps.read())
        self.assert_lines(job.finish())

    def test_silent_callers_make_way(self) -> None:
        script = """
import socket
port = int(os.environ["PMIX_SERVER_URI4"].rpartition(":")[2])
links = [socket.create_connection(("127.0.0.1", port)) for _ in range(40)]
print([each.recv(1) for each in links[:7]] == [b""] * 7)"""
        self.assert_lines(self.launch(*python(script)), "True")

    @unittest.skipIf(os.environ["HAS_PMIX"], "this build has OpenPMIx")
    def test_a_build_without_the_library_says_so(self) -> None:
        script = """
import socket
link = socket.create_connection(("127.0.0.1", os.environ["PMIX_SERVER_URI4"].rpartition(":")[2]))
link.sendall(os.environb[b"PMIX_NAMESPACE"])
time.sleep(600)"""
        self.assert_fails(self.launch(*python(script)), 1, "built without OpenPMIx")


if __name__ == "__main__":
    unittest.main()
