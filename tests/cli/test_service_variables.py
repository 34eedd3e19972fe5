"""Which of the shell's variables go into the service's file, which are named, and which are not."""

import pytest

from clawhold.daemon.supervision import read_variables
from clawhold.daemon.variables import save_variables, sort_variables


def fate(name, value, **others):
    found = sort_variables({name: value, **others})
    return "recorded" if name in found.recorded else "named" if name in found.withheld else None


@pytest.mark.parametrize(
    "line",
    [
        *("JAVA_HOME=/usr", "KUBECONFIG=/no/such:/etc/passwd", "GOPATH=~/not-yet", "LANG=C.UTF-8"),
        *("AWS_PROFILE=work", "GIT_AUTHOR_NAME=Ana López", "GIT_ASKPASS=/bin/sh"),
        *("SSH_AUTH_SOCK=/dev/null", "https_proxy=http://proxy.example:3128", "no_proxy=a,b"),
        *("DOCKER_HOST=unix:///run/user/1000/docker.sock", "GOPROXY=https://go.example,direct"),
        "PIP_INDEX_URL=https://mirror.example/pypi/simple",
    ],
)
def test_what_is_no_secret_is_recorded(line):
    assert fate(*line.split("=", 1)) == "recorded"


@pytest.mark.parametrize(
    "line",
    [
        *("GH_TOKEN=x", "NPM_TOKEN=x", "PGPASSWORD=x", "ANYTHING=x", "PROMPTLAYER_API_KEY=x"),
        *("AWS_SECRET_ACCESS_KEY=/wJalrXUtnFEMI/K7MDENG", "DATABASE_URL=postgres://u:p@db/app"),
        *("GIT_SSH_COMMAND=sshpass -p x ssh", "_JAVA_OPTIONS=-Dpassword=x", "TZ=a\nb"),
        *("HTTPS_PROXY=me:x@proxy.example", "NPM_CONFIG_REGISTRY=https://npm.example/?key=x"),
        "PIP_INDEX_URL=https://mirror.example/Zk81jdLq0aPx/simple",
        "ANTHROPIC_BASE_URL=https://gateway.example",
    ],
)
def test_whatever_may_be_a_secret_is_only_named(line):
    assert fate(*line.split("=", 1)) == "named"


@pytest.mark.parametrize(
    "line",
    [
        *("PWD=/usr", "TERM=xterm", "GIT_DIR=/usr", "CLAWHOLD_TURN=1", "SYSTEMD_EXEC_PID=7"),
        *("BASH_FUNC_f%%=() { :; }", "SSH_AUTH_SOCK=/private/tmp/com.apple.launchd.x/Listeners"),
    ],
)
def test_what_only_describes_the_session_is_left_out(line):
    assert fate(*line.split("=", 1)) is None


def test_helpers_that_end_with_the_login_are_not_recorded():
    assert fate("GIT_ASKPASS", "/bin/sh", VSCODE_GIT_ASKPASS_MAIN="/bin/sh") is None
    found = sort_variables({"SSH_AUTH_SOCK": "/tmp/ssh-XXXXabcd/agent.4242"})
    assert (found.loses_ssh_agent, list(found.recorded), found.withheld) == (True, ["PATH"], {})


def test_saved_values_read_back_whole_beside_the_owners_own(tmp_path):
    (file := tmp_path / "default.env").write_text("MINE=kept\nexport A=old")
    odd = {"A": "a \"b\" 'c' $d ${e} #f \\n", "B": "ends with \\", "C": " two\nlines é "}
    save_variables(odd, file)
    assert read_variables(file) == {"MINE": "kept", **odd}
    assert ("old" in file.read_text(), file.stat().st_mode & 0o777) == (False, 0o600)
