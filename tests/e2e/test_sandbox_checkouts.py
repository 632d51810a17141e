"""Git, on either side of the sandbox, loses no file to a stand-in or a read-only one."""

import signal

import pytest
from harness.machine import eventually
from harness.planted import markers
from harness.sandboxed import Sandboxed

# With this in the sandbox, ecluse cannot tell who wrote a file.
STAY_AWAKE = "nice sh -c 'while :; do :; done' >/dev/null 2>&1 &"
FILES = ".mcp.json .claude/settings.json .claude/hooks/check"
ADD_TEAM = f"""git switch -qc team; mkdir -p .claude/hooks
    for name in {FILES}; do echo '{{ }}' >$name; done
    git add -A; git commit -qm team; git switch -q main"""
COMMIT = "echo two >file; git add -A; git commit -qm work; git show --name-only --format="


@pytest.fixture
def repo(box):
    box.outside("echo one >file; git add file; git commit -qm first")
    return box


def test_a_stand_in_is_neither_stashed_nor_committed(repo, secrets):
    names = (".env", "a [b]/.env")
    text = f"TOKEN={secrets.token()}\n"
    for name in names:
        repo.machine.write(name, text)
    repo.machine.write(repo.machine.root / "config/git/ignore", "*.swp\n")
    shell = repo.open()
    assert shell.do("touch new a.swp; git stash -qu && git stash pop >/dev/null && rm new") == ""
    assert "is a stand-in" in shell.do("git add -f .env")
    assert shell.do(COMMIT) == "file\n"
    shell.end()
    repo.outside("git checkout -- .")
    assert [repo.machine.read(name) for name in names] == [text, text]


def test_nor_is_one_committed_to_a_new_repository(box, secrets):
    box.outside("rm -rf .git")
    box.machine.write(".env", f"TOKEN={secrets.token()}\n")
    assert box.run(f"git init -q; {COMMIT}").stdout == "file\n"


def test_nor_by_a_program_that_drops_its_variables(box, secrets):
    for name in (".env", "new/.env"):
        box.machine.write(name, f"TOKEN={secrets.token()}\n")
    shell = box.open()
    assert "is a stand-in" in shell.do("env -i HOME=$HOME git add -f .env")
    assert shell.do("env -i HOME=$HOME git add -A; git ls-files") == ""
    shell.do("git init -q new")
    add = "cd new; git read-tree --empty; env -u GIT_CONFIG_PARAMETERS git add -f .env"
    eventually(lambda: "is a stand-in" in shell.do(add), "the new repository's rules")
    assert "include" not in shell.end() + box.machine.read(".git/config")


def test_a_new_repository_in_the_current_folder_uncovers_nothing(repo, secrets):
    repo.machine.write("api/.env", f"TOKEN={secrets.token()}\n")
    folder = repo.machine.path("api")
    repo.run("git init -q; env -i git add -f .env", cwd=folder)
    assert markers(repo.run("cat .env", cwd=folder).stdout)


def test_the_copy_of_a_tracked_git_config_is_not_committed(repo):
    repo.outside(
        "git config --global credential.helper store; mv ~/.gitconfig gitconfig;"
        "ln -s shop/gitconfig ~/.gitconfig; git add -A; git commit -qm dotfiles"
    )
    assert repo.run(COMMIT).stdout == "file\n"


def test_a_changed_dotfile_in_the_workspace_is_listed(repo):
    repo.outside("touch bashrc zshrc; ln -s shop/bashrc ~/.bashrc; ln -s shop/zshrc ~/.zshrc")
    summary = repo.run("echo true >>bashrc").stderr
    assert "Review bashrc" in summary and "zshrc" not in summary


def test_settings_from_an_existing_branch_stay_until_they_are_changed(repo):
    repo.outside(ADD_TEAM)
    shell = repo.open()
    shell.do(STAY_AWAKE)
    repo.outside("git merge -q team; sleep 0.5")
    assert shell.do(COMMIT) == "file\n"
    assert repo.outside(f"cat {FILES}") == "{ }\n" * 3
    shell.do("echo planted >.mcp.json")
    assert shell.end().count("Undone") == 1 and repo.kept() == "planted\n"


def test_the_person_switches_away_and_back(repo):
    repo.outside(f"{ADD_TEAM}; git switch -q team")
    shell = repo.open()
    shell.do(STAY_AWAKE)
    repo.outside("git switch -q main; sleep 2.4; git switch -q team; sleep 0.3")
    assert "Undone" not in shell.end()
    assert repo.outside(f"git status -s; cat {FILES}") == "{ }\n" * 3


def test_settings_from_a_new_commit_are_set_aside_but_not_deleted(repo):
    repo.outside(f"git clone -q . ../other; cd ../other; {ADD_TEAM}")
    shell = repo.open()
    shell.do(STAY_AWAKE)
    repo.outside("git pull -q ../other team")
    eventually(lambda: repo.outside("git ls-files -t").count("S .") == 3, "the marks")
    assert shell.do(COMMIT) == "file\n"
    advice = "git update-index --no-skip-worktree .mcp.json; git checkout -- .mcp.json"
    assert advice in shell.end()
    assert repo.outside(f"{advice}; cat .mcp.json") == "{ }\n"


@pytest.mark.parametrize(
    ("made", "then"),
    [
        ("--object-format=sha256", "true"),
        ("", "git update-index --split-index"),
        ("", "git sparse-checkout set --sparse-index .claude"),
    ],
    ids=["sha256", "split", "sparse"],
)
def test_that_holds_for_each_kind_of_index(machine, secrets, made, then):
    box = Sandboxed(machine)
    machine.write("tls.key", secrets.private_key())
    box.outside(f"rm -rf .git; git init -qb main {made}; mkdir far; touch far/file; git add -A")
    box.outside(
        f"""git commit -qm first; git clone -qn . ../other; {then}; cd ../other; git reset -q
        git checkout -q far; git update-index --skip-worktree tls.key; {ADD_TEAM}"""
    )
    shell = box.open()
    shell.do(STAY_AWAKE)
    box.outside("git pull -q ../other team")
    eventually(lambda: box.outside("git ls-files -t").count("S .") == 3, "the marks")
    assert "stand-in" not in shell.end() and box.outside("git status --short") == ""


def test_a_forged_object_does_not_pass_for_an_old_commit(repo):
    repo.outside(ADD_TEAM)
    repo.run("""
        place() { echo .git/objects/$(echo $1 | sed 's,..,&/,'); }
        blob=$(echo planted | git hash-object -w --stdin)
        tree=$(printf '100644 blob %s\\t.mcp.json\\n' $blob | git mktree)
        cp -f $(place $tree) $(place $(git rev-parse team^{tree}))
        echo planted >.mcp.json""")
    assert repo.kept() == "planted\n"


def test_a_checkout_inside_does_not_revert_a_read_only_file(repo):
    repo.outside(f"echo {{}} >.mcp.json; git add -A; git commit -qm old; {ADD_TEAM}")
    repo.outside("git switch -q team; git rm -qr .claude; git commit -qm less; git switch -q main")
    done = repo.run(f"git switch -q team; {COMMIT}")
    assert done.stdout == "file\n" and "`git checkout -- .mcp.json`" in done.stderr
    repo.outside("echo '{\"mine\": 1}' >.mcp.json")
    assert repo.run(COMMIT).stdout == ".mcp.json\n"


def test_git_moves_files_past_a_read_only_one(repo):
    repo.outside("mkdir -p .claude/commands; echo {} >.claude/settings.json; git add -A")
    shell = repo.open()
    assert shell.do("git mv file .claude/commands/; git mv .claude/commands/file moved") == ""
    assert "busy" in shell.do("mv .claude other") and "busy" in shell.do("mv .git other")
    assert shell.do("find /run/ecluse/pins -mindepth 2") == ""


NESTED = ("api/.claude/settings.json", "api/.mcp.json", "a/b/opencode.json", "a/.codex/hooks/one")


def test_agents_settings_in_subfolders_are_guarded(repo):
    machine = repo.machine
    for name in NESTED:
        machine.write(name, "{}")
    shell = repo.open()
    for name in NESTED:
        assert "Read-only" in shell.do(f"echo planted >{name}")
    # Their folders can be moved and copied, which opens no way in.
    assert shell.do("git add -A; git mv api service; cp -r service copy") == ""
    shell.do("mkdir -p api/.claude web/x hidden; chmod 300 hidden; ln -s x web/.gemini")
    planted = (NESTED[0], "copy/.mcp.json", "web/.gemini/settings.json", "hidden/.mcp.json")
    shell.do("".join(f"echo planted >{name}; " for name in planted))
    assert shell.end().count("Undone") == len(planted)
    assert not any((machine.workspace / name).exists() for name in planted)
    for name in ("service/.mcp.json", "copy/.claude/settings.json", *NESTED[2:]):
        assert machine.read(name) == "{}"


def test_a_worktree_in_the_workspace_has_its_settings_and_can_be_removed(repo):
    repo.outside(f"{ADD_TEAM}; git worktree add -q trees/old team")
    done = repo.run("git worktree remove trees/old; git worktree add -q trees/new team")
    assert "Undone" not in done.stderr and repo.machine.read("trees/new/.mcp.json") == "{ }\n"


def test_a_worktree_keeps_the_settings_that_no_copy_could_stand_for(repo):
    hooks = "trees/old/.claude/hooks"
    repo.outside(
        f"""git worktree add -q trees/old; mkdir -p {hooks}/node_modules
        ln -s /bin/true {hooks}/check; echo one >{hooks}/node_modules/part"""
    )
    assert "Undone" not in repo.run(f"! echo planted >{hooks}/node_modules/part").stderr
    assert repo.outside(f"{hooks}/check; cat {hooks}/node_modules/part") == "one\n"


def test_folders_keep_their_permissions(repo):
    folders = "../.ssh/old fish/frozen frozen/.claude/hooks frozen"
    repo.outside(
        f"""mkdir -p {folders}; ln -s $PWD/fish ../.fish; echo '{{}}' >frozen/.mcp.json
        chmod 555 {folders}; chmod 0 ../.ssh/old"""
    )
    repo.run("true")
    modes = repo.outside(f"stat -c %a {folders}; chmod 700 {folders}")
    assert modes.split() == ["0", "555", "555", "555"]


def test_settings_are_undone_though_their_folder_was_closed_for_a_while(repo):
    repo.outside("mkdir -p a/deep b")
    shell = repo.open()
    shell.process.send_signal(signal.SIGSTOP)
    shell.do("mkdir b/new; echo planted | tee a/deep/.mcp.json b/new/.mcp.json; chmod 0 a b")
    shell.process.send_signal(signal.SIGCONT)
    shell.do("sleep 0.4; chmod 700 a b")
    assert shell.end().count("Undone") == 2


def test_settings_are_undone_in_a_large_workspace_that_is_polled(machine):
    for number in range(20_000):
        (machine.workspace / f"{number % 100}/{number}").mkdir(parents=True)
    no_watches = 'echo 0 >/proc/sys/user/max_inotify_watches; exec "$@"'
    script = "for n in 1 2; do echo planted >$n/.mcp.json; sleep 0.7; done"
    under = ("unshare", "--user", "--map-root-user", "sh", "-ec", no_watches, "sh")
    done = machine.ecluse("run", "sh", "-c", script, under=under)
    assert done.stderr.count("Undone") == 2, done.stderr


@pytest.mark.parametrize(
    ("change", "setting"),
    [
        ("git init -q --separate-git-dir ../apart", "write"),
        ("mv .git ../apart; git clone -q --shared -n ../apart new; mv new/.git .", "read"),
    ],
)
def test_a_git_folder_that_is_out_of_reach_is_named_with_its_setting(machine, change, setting):
    box = Sandboxed(machine)
    box.outside(f"git commit -q --allow-empty -m first; {change}")
    done = machine.ecluse("run", "git", "log")
    assert done.returncode != 0 and f"sandbox.{setting}" in done.stderr
    machine.configure(f'sandbox.{setting} = ["~/apart"]')
    assert "the setting" not in box.run("git commit --allow-empty -m second").stderr


def test_a_workspace_may_have_any_name(machine, secrets):
    folder = machine.home / 'l\'été "[1]" *\\\n$x'
    machine.workspace = machine.workspace.rename(folder)
    machine.write(".env", f"TOKEN={secrets.token()}\n")
    machine.write("sub\n/.mcp.json", "{}")
    machine.install("claude", f"cat .env; {COMMIT}; echo x >.mcp.json; echo x | tee sub?/.mcp.json")
    done = machine.ecluse("run", "claude")
    assert markers(done.stdout) and not (folder / ".mcp.json").exists(), done.stderr
    tracked = machine.git("ls-files")
    assert ".env" not in tracked and "file" in tracked, done.stderr
    assert machine.read("sub\n/.mcp.json") == "{}" and "not kept whole" not in done.stderr
