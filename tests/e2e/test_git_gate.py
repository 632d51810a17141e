"""The commit gate, driven by real git."""

import shutil
import subprocess
from pathlib import Path

import pytest
from harness.machine import ECLUSE

AI = "Claude <noreply@anthropic.com>"
GATE_HOOKS = ("pre-commit", "commit-msg", "pre-push")


class Repository:
    def __init__(self, machine):
        self.machine = machine
        self.folder = machine.workspace
        Path(machine.path(".git/hooks")).mkdir()
        machine.write(".git/COMMIT_EDITMSG", "")  # Git keeps a refused message there.
        machine.git("init", "--quiet", "--bare", "../remote.git")
        machine.git("remote", "add", "origin", str(machine.home / "remote.git"))

    def gate(self, verb):
        done = self.machine.ecluse("git", verb, cwd=self.folder)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def git(self, *arguments, **variables):
        done = subprocess.run(
            ["git", *arguments],
            cwd=self.folder,
            env=self.machine.env | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
        assert not self.machine.secrets.found_in(done.stderr.encode())
        return done

    def passes(self, *arguments, **variables):
        done = self.git(*arguments, **variables)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def refuses(self, *arguments):
        done = self.git(*arguments)
        assert done.returncode != 0 and "is refused" in done.stderr, done.stderr
        return done.stderr

    def stage(self, name, content):
        self.machine.write(self.folder / name, content)
        self.passes("add", "--force", name)

    def commit(self, name, content, *options):
        self.stage(name, content)
        self.passes("commit", "--message", "Work", *options)

    def refuses_a_secret(self):
        self.stage("leak", self.machine.secrets.token())
        self.refuses("commit", "--message", "Leak")
        self.passes("rm", "--force", "leak")

    def hook(self, path, script):
        Path(self.machine.write(path, f"#!/bin/sh\n{script}\n")).chmod(0o755)

    def snapshot(self):
        return {
            path: (path.lstat().st_mode, path.is_file() and path.read_bytes())
            for path in self.folder.rglob("*")
        }


@pytest.fixture
def ungated(machine):
    return Repository(machine)


@pytest.fixture(params=["in .git/hooks", "beside other hooks"])
def repo(ungated, request):
    if request.param == "beside other hooks":
        for name in GATE_HOOKS:
            ungated.hook(f".git/hooks/{name}", "true")
    ungated.gate("install")
    return ungated


class TestCommits:
    def test_a_refusal_names_file_line_and_fix(self, repo, secrets):
        repo.stage("src/app.py", f"\nkey = '{secrets.token()}'\n")
        words = repo.refuses("commit", "--message", "First")
        assert "src/app.py:2:" in words and "Take the secret out" in words
        repo.machine.write(".ecluse-baseline", words.split("[")[1].split("]")[0])
        repo.passes("commit", "--message", "First")

    def test_a_protected_file_is_refused_only_with_a_secret(self, repo, secrets):
        repo.commit(".env", "PORT=3000\n")
        repo.stage(".env", f"PORT=3000\nSHOP={secrets.shapeless()}\n")
        words = repo.refuses("commit", "--message", "Configure")
        assert ".env:2:" in words and "git rm --cached" in words

    def test_an_issued_marker_is_refused_and_a_look_alike_is_not(self, repo, secrets):
        masked = repo.machine.ecluse("mask", stdin=secrets.token()).stdout
        assert masked.startswith("⟦ecluse:secret#")
        repo.commit("manual.md", "⟦ecluse:secret#1234567890 type=string len=32 kind=aws-key⟧\n")
        repo.stage("app.py", f"key = '{masked}'\n")
        assert "app.py:1:8: ecluse-marker" in repo.refuses("commit", "--message", "Work")

    def test_old_secrets_do_not_block_honest_work(self, repo, secrets):
        first, second = secrets.token(), secrets.token()
        repo.commit("a", f"{first}\n{second}\n", "--no-verify")
        repo.commit("a", f"edited\r\n{first}\r\n{second}\r\n")
        repo.passes("mv", "a", "b")
        repo.commit("b", f"{first}\n{second}\n" + "rewritten\n" * 99)
        repo.stage("b", f"{first}\n")
        repo.commit("split", f"{second}\n")
        repo.commit("split", "removed\n")

        repo.stage("b", f"{first}\nedited\n")
        repo.stage("copy", f"{first}\n")
        assert "copy:1:" in repo.refuses("commit", "--message", "Spread")

    def test_what_counts_is_what_git_is_about_to_commit(self, repo, secrets):
        repo.commit("a", "one\n")
        repo.stage("a", "two\n")
        repo.machine.write("a", secrets.token())
        repo.refuses("commit", "--all", "--message", "All")
        repo.refuses("commit", "--message", "Named", "a")
        repo.machine.write("planned", secrets.token())
        repo.passes("add", "--intent-to-add", "planned")
        repo.passes("commit", "--message", "Partly staged")
        repo.passes("add", "a")
        repo.machine.write("a", "clean, but not staged\n")
        repo.refuses("commit", "--message", "Staged")

    def test_a_merge_may_bring_old_secrets_but_add_none(self, repo, secrets):
        repo.commit("a", "base\n")
        repo.passes("switch", "--create", "side")
        theirs = secrets.token()
        repo.stage("theirs", secrets.token())
        repo.commit("a", f"{theirs}\n", "--no-verify")
        repo.passes("switch", "main")
        repo.commit("a", "ours\n")
        assert repo.git("merge", "side").returncode == 1
        repo.stage("a", f"ours\n{theirs}\n{secrets.token()}\n")
        words = repo.refuses("commit", "--no-edit")
        assert "a:3:" in words and "a:2:" not in words and "theirs" not in words
        repo.commit("a", f"ours\n{theirs}\n")

    def test_a_broken_setting_stops_the_commit(self, repo):
        repo.stage(".ecluse.toml", "[scan]\nalow_paths = []\n")
        done = repo.git("commit", "--message", "Configure")
        assert done.returncode != 0 and "did you mean scan.allow_paths" in done.stderr


class TestMessages:
    def test_a_secret_in_the_message_is_refused(self, repo, secrets):
        repo.stage("a", "a\n")
        words = repo.refuses("commit", "--message", f"Subject\n\n# {secrets.token()}")
        assert "COMMIT_EDITMSG:3:" in words

    @pytest.mark.parametrize("comment", ["#", ";"])
    def test_the_diff_under_the_scissors_is_no_part_of_it(self, repo, secrets, comment):
        repo.commit("a", secrets.token() + "\n", "--no-verify")
        repo.stage("a", "removed\n")
        message = f"Remove it\n\nCo-Authored-By: {AI}"
        options = ("commit", "--verbose", "--edit", "--message", message)
        repo.passes("-c", f"core.commentChar={comment}", *options, GIT_EDITOR="true")
        assert repo.passes("log", "-1", "--format=%B").strip() == "Remove it"

    def test_only_what_git_keeps_counts(self, repo, secrets):
        token = secrets.token()
        commit = ("commit", "--allow-empty", "--message")
        scissors = f"Work\n# {'-' * 24} >8 {'-' * 24}\n{token}"
        repo.refuses(*commit, scissors)
        repo.refuses(*commit, f"Work\n# {token}")
        repo.passes("-c", "commit.verbose=true", *commit, scissors)
        repo.machine.env["GIT_EDITOR"] = "true"
        repo.passes(*commit, f"Work\n# {token}", "--edit")
        repo.refuses("-c", "commit.cleanup=verbatim", *commit, f"Work\n# {token}", "--edit")
        repo.refuses("-c", "core.commentChar=;", *commit, scissors, "--edit")
        assert token not in repo.passes("log")

    def test_attribution_goes_and_people_stay(self, repo):
        person = "Co-Authored-By: Colleague <colleague@example.com>"
        message = f"Fix\n\n🤖 Generated with Claude Code\n\n{person}\nCo-Authored-By: {AI}"
        repo.machine.write(".ecluse.toml", "git.strip_attribution = false")
        repo.passes("commit", "--allow-empty", "--message", message)
        assert repo.passes("log", "-1", "--format=%B").strip() == f"Fix\n\n{person}"
        assert "user.name" in repo.refuses("commit", "--allow-empty", "-m", "Fix", "--author", AI)

        repo.machine.configure("git.strip_attribution = false")
        repo.passes("commit", "--allow-empty", "--message", message, "--author", AI)
        assert repo.passes("log", "-1", "--format=%B").strip() == message


class TestPushes:
    def test_what_no_verify_let_in_is_caught_even_once_deleted(self, repo, secrets):
        repo.commit("a", "clean\n")
        repo.passes("push", "origin", "main")
        repo.commit("a", secrets.token(), "--no-verify")
        brought = repo.passes("rev-parse", "--short=12", "HEAD").strip()
        repo.commit("a", "clean again\n")
        for target in ("main", "main:new-branch", "HEAD@{0 seconds ago}:refs/tags/v1"):
            assert f"from commit {brought}" in repo.refuses("push", "origin", target)
        repo.refuses("push", "../remote.git", "main")

    def test_what_the_remote_has_does_not_block(self, repo, secrets):
        old = secrets.token()
        repo.commit("a", f"{old}\n", "--no-verify")
        repo.refuses("push", "origin", "main")
        repo.passes("push", "--no-verify", "origin", "main")
        repo.commit("a", f"edited\n{old}\n")
        repo.passes("mv", "a", "b")
        repo.commit("b", f"renamed\n{old}\n")
        repo.passes("tag", "--message", "Release", "v1")
        for target in ("main:topic", "main", "main", "v1", ":topic", ":v1"):
            repo.passes("push", "origin", target)

    def test_a_remote_that_was_never_fetched_is_asked_what_it_has(self, repo, secrets):
        repo.commit("a", secrets.token(), "--no-verify")
        repo.passes("push", "--no-verify", "../remote.git", "main")
        repo.commit("b", "clean\n")
        repo.passes("push", "../remote.git", "main:one")
        repo.passes("push", "origin", "main:two")
        repo.commit("b", secrets.token(), "--no-verify")
        assert " a:" not in repo.refuses("push", "../remote.git", "main:three")

    def test_a_remote_that_was_swapped_is_not_taken_to_have_the_past(self, repo, secrets):
        repo.commit("a", secrets.token(), "--no-verify")
        repo.passes("push", "--no-verify", "origin", "main", "main:merged")
        repo.passes("-C", "../remote.git", "branch", "-D", "merged")
        repo.passes("push", "origin", "main:merged")
        repo.passes("init", "--bare", "../public.git")
        repo.passes("remote", "set-url", "origin", "../public.git")
        repo.refuses("push", "origin", "main")

    def test_lfs_uploads_though_the_gate_has_the_place_of_its_hook(self, ungated):
        repo = ungated
        repo.gate("install")
        repo.machine.install("git-lfs", 'echo "$1 $2 $(cut -d " " -f 3)" >>../lfs-calls')
        repo.commit("a", "a\n")
        repo.passes("push", "origin", "main:before")
        repo.machine.write(".git/lfs/objects/aa/file", "")
        repo.passes("push", "origin", "main")
        assert repo.machine.read("../lfs-calls") == "pre-push origin refs/heads/main\n"

    def test_what_lfs_keeps_is_read_in_place_of_its_pointer(self, repo, secrets):
        def pointer(digit):
            return f"version https://git-lfs.github.com/spec/v1\noid sha256:{digit * 64}\nsize 9\n"

        repo.machine.write(f".git/lfs/objects/aa/aa/{'a' * 64}", f"\n\n{secrets.token()}")
        repo.commit("absent.csv", pointer("b"))
        repo.stage("dump.sql", pointer("a"))
        assert "dump.sql:3:1" in repo.refuses("commit", "--message", "Work")
        repo.passes("commit", "--no-verify", "--message", "Work")
        assert "dump.sql:3:1" in repo.refuses("push", "origin", "main")
        assert "1 LFS file that was never" in repo.machine.ecluse("scan", "--history").stderr

    def test_a_graft_hides_nothing(self, repo, secrets):
        repo.commit("a", secrets.token(), "--no-verify")
        repo.commit("a", "clean\n")
        repo.machine.write(".git/info/grafts", repo.passes("rev-parse", "HEAD"))
        assert repo.machine.ecluse("scan", "--history").returncode == 1

    def test_attribution_is_caught_unless_a_remote_has_it(self, repo):
        repo.commit("a", "a\n", "--no-verify", "--message", f"Co-Authored-By: {AI}")
        assert "in its message" in repo.refuses("push", "origin", "main")
        repo.refuses("-c", "i18n.logOutputEncoding=UTF-16", "push", "origin", "main")
        repo.passes("commit", "--amend", "--no-edit")
        repo.passes("push", "origin", "main")

        repo.commit("a", "b\n", "--no-verify", "--author", AI)
        assert "as its author" in repo.refuses("push", "origin", "main")
        repo.passes("update-ref", "refs/remotes/upstream/main", "HEAD")
        repo.passes("push", "origin", "main")

        repo.commit("a", "c\n", "--no-verify", "--author", AI)
        repo.machine.configure("git.strip_attribution = false")
        repo.passes("push", "origin", "main")

    def test_a_forced_push_over_commits_that_were_never_fetched(self, repo, secrets):
        repo.commit("a", "a\n")
        repo.passes("push", "origin", "main")
        remote = ("-C", "../remote.git")
        unseen = repo.passes(*remote, "commit-tree", "-m", "Theirs", "main^{tree}").strip()
        repo.passes(*remote, "update-ref", "refs/heads/main", unseen)
        repo.commit("a", secrets.token(), "--no-verify")
        repo.refuses("push", "--force", "origin", "main")
        repo.commit("a", "clean\n", "--amend")
        repo.passes("push", "--force", "origin", "main")

    def test_a_partial_clone_fetches_what_the_gate_needs(self, repo, secrets):
        repo.commit("a", secrets.token(), "--no-verify")
        repo.commit("a", "clean\n")
        repo.passes("config", "uploadpack.allowFilter", "true")
        repo.passes("clone", "--filter=blob:none", f"file://{repo.folder}", "../partial")
        repo.folder = repo.machine.home / "partial"
        repo.gate("install")
        assert "a:1:1:" in repo.refuses("push", "../remote.git", "main")

    def test_messages_of_commits_and_tags_are_read(self, repo, secrets):
        repo.commit("a", "a\n")
        repo.passes("tag", "--message", secrets.token(), "v1")
        assert "TAG_EDITMSG:1:" in repo.refuses("push", "origin", "v1")
        repo.commit("a", "b\n", "--no-verify", "--message", secrets.token())
        assert "COMMIT_EDITMSG:3:" in repo.refuses("push", "origin", "main")


class TestInstallation:
    @pytest.mark.parametrize("folder", [None, ".git/hooks", ".husky/_", "~/hooks"])
    def test_it_is_idempotent_and_uninstall_restores_every_byte(self, ungated, folder):
        repo = ungated
        if folder:
            repo.hook(f"{folder}/pre-commit".replace("~", ".."), "true")
        if folder not in (None, ".git/hooks"):
            scope = "--global" if folder.startswith("~") else "--local"
            repo.passes("config", scope, "core.hooksPath", folder)
        before = repo.snapshot()
        repo.gate("install")
        installed = repo.snapshot()
        repo.gate("install")
        assert repo.snapshot() == installed != before
        assert "is removed" in repo.gate("uninstall")
        assert "was not installed" in repo.gate("uninstall")
        assert repo.snapshot() == before
        repo.gate("install")
        repo.refuses_a_secret()

    @pytest.mark.parametrize("folder", [".git/hooks", "tracked hooks"])
    def test_other_hooks_see_just_what_they_saw_before(self, ungated, folder):
        repo, log = ungated, ungated.machine.home / "log"
        repo.hook(f"{folder}/shared", f'echo "$0 [$*] $(cut -d" " -f1,3)" >> {log}')
        for name in (*GATE_HOOKS, "post-commit"):
            repo.hook(f"{folder}/{name}", '. "$(dirname "$0")/shared"')
        if folder != ".git/hooks":
            repo.passes("config", "core.hooksPath", folder)
            repo.passes("add", folder)

        def heard():
            log.write_text("")
            repo.passes("commit", "--allow-empty", "--message", "Work")
            repo.passes("push", "origin", "main", "main:other")
            return log.read_text()

        before = heard()
        repo.gate("install")
        assert heard() == before and "refs/heads/other" in before
        assert repo.passes("status", "--porcelain") == ""
        for name in reversed(GATE_HOOKS):
            repo.hook(f"{folder}/{name}", "exit 7")
            arguments = ("origin", "url") if name == "pre-push" else ()
            assert repo.git("hook", "run", name, "--", *arguments).returncode == 7

    def test_the_gate_sees_what_another_hook_stages(self, ungated, secrets):
        ungated.machine.write("generated", secrets.token())
        ungated.hook(".git/hooks/pre-commit", "git add generated")
        ungated.gate("install")
        ungated.refuses("commit", "--allow-empty", "--message", "Work")

    def test_it_outlasts_a_tool_that_sets_the_hooks_path_again(self, ungated):
        repo = ungated
        repo.passes("config", "core.hooksPath", ".husky")
        repo.gate("install")
        repo.hook(".husky/_/post-commit", "touch ran")
        repo.passes("config", "core.hooksPath", ".husky/_")
        repo.refuses_a_secret()
        repo.commit("a", "a\n")
        assert (repo.folder / "ran").exists()

    def test_it_outlasts_the_first_npm_install_of_a_clone(self, ungated):
        ungated.machine.write("package.json", '{"scripts": {"prepare": "husky"}}')
        ungated.gate("install")
        ungated.passes("config", "core.hooksPath", ".husky/_")
        ungated.refuses_a_secret()

    def test_it_holds_in_every_work_tree(self, repo):
        repo.commit("a", "a\n")
        repo.passes("worktree", "add", "../linked")
        repo.folder = repo.machine.home / "linked"
        repo.commit("b", "b\n")
        repo.refuses_a_secret()
        assert "is removed" in repo.gate("uninstall")
        repo.gate("install")
        repo.folder = repo.machine.workspace
        repo.refuses_a_secret()

    def test_it_holds_when_the_repository_moves(self, repo):
        repo.folder = repo.folder.rename(repo.machine.home / 'it\'s [a] "new" $place\\')
        repo.refuses_a_secret()
        repo.gate("install")
        repo.commit("a", "a\n")
        repo.passes("worktree", "add", "../linked")
        repo.folder = repo.machine.home / "linked"
        repo.refuses_a_secret()

    def test_an_edited_script_is_kept(self, ungated):
        ungated.gate("install")
        script = ungated.folder / ".git/hooks/pre-commit"
        script.write_text(script.read_text() + "make lint\n")
        assert f"Kept {script}" in ungated.gate("uninstall")
        assert script.read_text().endswith("make lint\n")

    def test_it_fails_closed_once_the_program_is_gone(self, repo):
        # The hook would find an ecluse that is installed on this machine.
        (repo.machine.programs / "git").symlink_to(shutil.which("git"))
        repo.machine.env["PATH"] = str(repo.machine.programs)
        copy = repo.machine.root / "it's $here"
        shutil.copy(ECLUSE, copy)
        repo.machine.execute(str(copy), "git", "install")
        repo.commit("a", "a\n")
        copy.unlink()
        done = repo.git("commit", "--allow-empty", "--message", "Work")
        assert done.returncode != 0 and f"is gone: {copy}" in done.stderr
        (repo.machine.programs / "ecluse").symlink_to(ECLUSE)
        repo.commit("a", "b\n")

    def test_outside_a_repository_it_is_an_error(self, machine):
        done = machine.ecluse("git", "install", cwd=machine.root / "tmp")
        assert done.returncode == 2 and "not a git repository" in done.stderr
