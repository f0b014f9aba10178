"""Datasets on one machine: which files they mean, what the program sees, and what is left."""

import io
import os
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest
from support.datasets import KB, MB, configure, digests, leftovers, make_files, moved, read
from support.tools import unavailable


@pytest.fixture
def scratch(folder):
    return folder / "scratch disk"


@pytest.fixture
def source(folder):
    sizes = {"a.bin": 10 * KB, "b.bin": 20 * KB, "deep/er/c é.bin": 300 * KB, ".empty": 0}
    return make_files(folder / "the source", sizes)


@pytest.fixture
def shards(folder):
    return make_files(folder / "shards", {f"s-{n:03}.tar": 10 * KB for n in range(12)})


def test_program_reads_copies_and_nothing_is_left(user, source, scratch):
    before = digests(source)
    configure(user, {"from": source}, scratch=scratch)
    assert read(user) == (before, set())
    assert moved(user.run(1)) == (330 * KB, 0, 0)
    assert "330K copied, 0B reused, 0B linked" in user.stint("show", 1).stdout
    assert "data set: 4 files in" in user.logs(1) and "/s, 0B reused" in user.logs(1)
    assert not leftovers(scratch)
    assert digests(source) == before


def test_cache_is_cleaned_after_a_failure(user, source, scratch):
    configure(user, {"from": source, "max": "15K"}, "survey; exit 3", scratch=scratch)
    assert read(user, status=3)[0] == digests(source)
    assert not leftovers(scratch)


@pytest.mark.parametrize(
    "dataset, settings, why",
    [
        ({}, {}, "no scratch disk is set"),
        ({"stage": False}, {"scratch": "$HOME/scratch"}, "stage is false"),
        ({}, {"scratch": "/dev/null/scratch"}, "cannot create the folder /dev/null/scratch"),
        ({}, {"scratch": "$NO_SUCH_DISK/me"}, "$NO_SUCH_DISK, which is not set"),
    ],
)
def test_source_is_used_in_place_and_the_log_says_why(user, source, dataset, settings, why):
    configure(user, {"from": source, **dataset}, 'echo "$STINT_DATA_SET"', **settings)
    assert user.stint("run", "read").stdout == f"{source}\n"
    assert why in user.logs(1) and "in place" in user.logs(1)
    assert "read in place" in user.stint("show", 1).stdout


def test_order_is_priority_and_the_rest_is_linked(user, shards, scratch):
    user.write("hot.txt", b"\xef\xbb\xbf# most used\r\ns-007.tar\r\n\r\n./s-{003..002}.tar\r\ns-*")
    dataset = {"from": shards, "files": "s-011.tar", "list": "hot.txt", "max": "35K"}
    configure(user, dataset, scratch=scratch)
    seen, links = read(user)
    assert seen == digests(shards)
    assert set(seen) - links == {"s-011.tar", "s-007.tar", "s-003.tar"}
    assert moved(user.run(1)) == (30 * KB, 0, 90 * KB)


@pytest.mark.parametrize(
    "files, expected",
    [
        ("*.bin", {"a.bin", "b.bin"}),
        ("**/*.bin", {"a.bin", "b.bin", "deep/er/c é.bin"}),
        (["deep", "deep/er/c*"], {"deep/er/c é.bin"}),
        ("*/er/c é.bin", {"deep/er/c é.bin"}),
        ("{b,a}.bin", {"a.bin", "b.bin"}),
        ("clip [1].wav", {"clip [1].wav"}),
    ],
)
def test_patterns_choose_the_files(user, source, scratch, files, expected):
    make_files(source, {"clip [1].wav": 5, "clip 1.wav": 5})
    configure(user, {"from": source, "files": files}, scratch=scratch)
    assert set(read(user)[0]) == expected


@pytest.mark.parametrize(
    "ending, encoding", [("\r\n", "utf-8-sig"), ("\r", "utf-8"), ("\n", "utf-16")]
)
def test_how_a_list_was_saved_changes_nothing(user, source, scratch, ending, encoding):
    make_files(source, {"é": 5, "b": 5, "unlisted": 5})
    user.write("list.txt", ending.join(["é", "", "# no", " b "]).encode(encoding))
    configure(user, {"from": source, "list": "list.txt"}, scratch=scratch)
    assert set(read(user)[0]) == {"é", "b"}


def test_missing_files_refuse_the_submission(user, shards):
    (shards / "s-004.tar").unlink()
    configure(user, {"from": shards, "files": "s-{000..019}.tar"})
    message = user.refused("submit", "read")
    assert "found 11 of 20 files" in message
    assert "s-004.tar, s-012.tar, s-013.tar, s-014.tar, s-015.tar and 4 more" in message


@pytest.mark.parametrize(
    "dataset, complaint",
    [
        ({"files": "a.bin"}, "needs 'from'"),
        ({"from": "nowhere"}, "nowhere: No such file"),
        ({"from": "$UNSET/x"}, "$UNSET, which is not set"),
        ({"from": "empty"}, "found no files"),
        ({"from": ".", "files": "*.npy"}, "missing: *.npy"),
        ({"from": "empty", "files": "../stint.yaml"}, "is outside"),
        ({"from": ".", "files": "{0..99999}-{0..99999}"}, "more than 10000000 names"),
        ({"from": ".", "files": []}, "files needs names"),
        ({"from": ".", "list": "absent.txt"}, "cannot read the list"),
        ({"from": "stint.yaml", "files": "x"}, "is not a folder"),
        ({"from": ".", "max": "lots"}, "max takes a size"),
        ({"from": ".", "kep": True}, "did you mean 'keep'"),
        ({"from": ".", "extract": True, "wait": False}, "leave one of the two out"),
        ({"from": ".", "peers": "-v"}, "peers takes auto or hosts"),
    ],
)
def test_bad_datasets_are_refused(user, dataset, complaint):
    (user.project / "empty").mkdir()
    configure(user, dataset)
    assert complaint in user.refused("submit", "read")


def test_files_are_checked_again_when_an_attempt_starts(user, shards, scratch):
    script = f'rm "{shards}/s-003.tar"; exit 75'
    configure(user, {"from": shards, "files": "s-{000..011}.tar"}, script, scratch=scratch)
    user.stint("run", "read", status=1)
    assert "found 11 of 12 files" in user.run(1)["reason"]
    assert not leftovers(scratch)


def test_parameters_choose_the_data_and_are_never_patterns(user, folder, scratch):
    make_files(folder / "langs", {"en/x.bin": 1, "de/x.bin": 2, "de/ay.bin": 3})
    dataset = {"from": folder / "langs/{lang}", "files": "{stem}.bin"}
    configure(user, dataset, scratch=scratch, params={"lang": "de", "stem": "ay"})
    assert set(read(user)[0]) == {"ay.bin"}
    assert "missing: *.bin" in user.refused("submit", "read", "stem=*")
    assert "langs/fr" in user.refused("submit", "read", "lang=en,fr", "stem=x")


def test_rerun_reads_the_same_paths_and_the_frozen_list(user, source, scratch):
    user.write("hot.txt", "a.bin\n")
    configure(user, {"from": "$WHERE", "list": "hot.txt"}, scratch=scratch, snapshot=True)
    user.stint("run", "read", env={"WHERE": str(source)})
    user.write("hot.txt", "gone.bin\n")
    user.stint("rerun", 1, env={"WHERE": "/elsewhere"})
    assert user.finish(2)[0]["state"] == "completed"
    assert user.output(2) == user.output(1) and "copy a.bin" in user.output(2)


def test_links_in_the_source_are_followed_and_oddities_are_linked(user, source, folder, scratch):
    outside = make_files(folder / "outside", {"far.bin": 7})
    (source / "linked").symlink_to(outside)
    (source / "broken").symlink_to("nowhere")
    (source / "deep/loop").symlink_to("..")
    (source / "nothing").mkdir()
    os.mkfifo(source / "pipe")
    make_files(source, {os.fsdecode(b"odd\xff\n"): 3})
    (source / "a.bin").chmod(0o755)
    script = 'cd "$STINT_DATA_SET"; test -x a.bin && find . -printf "%y %P|"'
    configure(user, {"from": source}, script, scratch=scratch)
    seen = set(user.stint("run", "read").stdout.split("|"))
    assert {"f linked/far.bin", "l broken", "l deep/loop", "d nothing", "l pipe"} <= seen
    assert os.fsdecode(b"f odd\xff\n") in seen
    assert (outside / "far.bin").exists() and not leftovers(scratch)


def test_one_file_can_be_a_dataset(user, source, scratch):
    script = f'test ! -L "$STINT_DATA_SET" && cmp "$STINT_DATA_SET" "{source}/b.bin"'
    configure(user, str(source / "b.bin"), script, scratch=scratch)
    user.stint("run", "read")
    assert moved(user.run(1)) == (20 * KB, 0, 0)


def test_kept_data_is_reused_and_only_changes_are_copied(user, source, scratch):
    configure(user, {"from": source, "keep": True}, scratch=scratch)
    read(user), read(user)
    assert moved(user.run(2)) == (0, 330 * KB, 0)
    old = (source / "a.bin").stat()
    make_files(source, {"a.bin": 10 * KB}, seed=1)
    os.utime(source / "a.bin", ns=(old.st_atime_ns, old.st_mtime_ns))
    assert read(user) == (digests(source), set())
    assert moved(user.run(3)) == (10 * KB, 320 * KB, 0)
    assert len(list(scratch.rglob("a.bin"))) == 1


def test_damaged_copies_are_made_again(user, source, scratch):
    configure(user, {"from": source, "keep": True}, scratch=scratch)
    read(user)
    next(scratch.rglob("a.bin")).unlink()
    next(scratch.rglob("b.bin")).chmod(0o644)
    next(scratch.rglob("b.bin")).write_bytes(bytes(20 * KB))
    assert read(user) == (digests(source), set())
    assert moved(user.run(2)) == (30 * KB, 300 * KB, 0)


def test_a_changed_source_does_not_disturb_a_running_job(user, source, scratch):
    before = digests(source)
    script = 'echo "I am up"; [ "$STINT_RUN_ID" != 1.1 ] || await go; survey'
    configure(user, {"from": source}, script, scratch=scratch)
    user.submit("read")
    user.await_log(1, "I am up")
    make_files(source, {"a.bin": 11 * KB, "new.bin": KB}, seed=1)
    assert read(user)[0] == digests(source)
    assert moved(user.run(2)) == (12 * KB, 320 * KB, 0)
    user.write("go", "")
    user.finish(1)
    assert all(f"{digest} copy {name}" in user.output(1) for name, digest in before.items())
    assert "new.bin" not in user.output(1) and not leftovers(scratch)


def test_cache_outlasts_attempts_but_scratch_space_does_not(user, source, scratch):
    script = f"""
        test -z "$(ls -A "$STINT_SCRATCH")" && test "$STINT_SCRATCH_FREE_GB" -ge 0 || exit 1
        mkdir "$STINT_SCRATCH/shut"; ln -s "{source}" "$STINT_SCRATCH/shut/link"
        chmod 0 "$STINT_SCRATCH/shut"; stat -c '%a %n' "$STINT_SCRATCH"
        [ "$STINT_ATTEMPT" = 2 ] || exit 75"""
    configure(user, {"from": source}, script, scratch=scratch)
    lines = user.stint("run", "read").stdout.splitlines()
    assert len(set(lines)) == 2 and all(line.startswith(f"700 {scratch}/") for line in lines)
    assert moved(user.run(1)) == (0, 330 * KB, 0)
    assert not leftovers(scratch) and len(digests(source)) == 4


def test_scratch_space_exists_without_any_setting(user, folder):
    script = 'touch "$STINT_SCRATCH/x" && echo "$STINT_SCRATCH"'
    made = user.stint("run", "--", "sh", "-c", script, env={"TMPDIR": str(folder)}).stdout.strip()
    assert made.startswith(f"{folder}/stint-") and not Path(made).exists()


def require_root():
    if os.geteuid() != 0:
        unavailable("this test needs root")


@pytest.mark.parametrize("trap", ["owner", "link", "mode"])
def test_a_cache_folder_that_is_not_ours_alone_is_refused(user, source, folder, scratch, trap):
    require_root()
    theirs = make_files(folder / "theirs", {"work/old/file": 1})
    planted = scratch / f"stint-{os.geteuid()}"
    scratch.mkdir()
    if trap == "link":
        planted.symlink_to(theirs)
    else:
        theirs = theirs.rename(planted)
        os.chown(planted, 4242, 4242) if trap == "owner" else planted.chmod(0o777)
    configure(user, {"from": source}, 'echo "$STINT_DATA_SET"', scratch=scratch)
    assert user.stint("run", "read").stdout == f"{source}\n"
    assert f"{planted} is not a folder that only you can write to" in user.logs(1)
    assert [path.name for path in theirs.rglob("*")] == ["work", "old", "file"]


def write_tar(path, entries, mode="w"):
    """Bytes make a file, and a text makes a link."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, mode) as archive:
        for name, content in entries.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname = tarfile.SYMTYPE, content
                archive.addfile(info)
            else:
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))


def write_zip(path, entries):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)


def test_archives_are_unpacked_once_beside_the_other_files(user, folder, scratch):
    packed = make_files(folder / "packed", {"labels.csv": 9})
    write_tar(packed / "one.tar", {"img/1": b"1", "img/both": b"early"})
    write_tar(packed / "val/two.tar.gz", {"img/2": b"2"}, "w:gz")
    write_zip(packed / "z[1].zip", {"img/3": b"3", "img/both": b"late"})
    configure(user, {"from": packed, "extract": True, "keep": True}, scratch=scratch)
    first = read(user)
    assert set(first[0]) == {"labels.csv", "img/1", "val/img/2", "img/3", "img/both"}
    assert next(scratch.rglob("both")).read_text() == "late"
    assert read(user) == first and moved(user.run(2))[0] == 0
    next(scratch.rglob("both")).unlink()
    assert read(user) == first


def test_an_archive_is_unpacked_even_without_a_scratch_disk_or_unzip(user, folder):
    write_zip(folder / "all.zip", {"img/1": b"1"})
    for program in ("bash", "python3", "cat"):
        (user.bin / program).symlink_to(shutil.which(program, path="/usr/bin"))
    configure(user, {"from": folder / "all.zip", "extract": True}, 'cat "$STINT_DATA_SET/img/1"')
    env = {"TMPDIR": str(folder / "tmp"), "PATH": str(user.bin)}
    (folder / "tmp").mkdir()
    assert user.stint("run", "read", env=env).stdout.strip() == "1"
    assert not leftovers(folder / "tmp")


@pytest.mark.parametrize("trick", ["dots", "absolute", "link", "link from another", "zip"])
def test_no_entry_lands_outside_the_cache(user, folder, scratch, trick):
    outside = make_files(folder / "outside", {"precious": 4})
    before = digests(outside)
    climb = "../" * 12 + f"{outside}/precious".lstrip("/")
    entries = {
        "dots": {climb: b"x"},
        "absolute": {f"{outside}/precious": b"x"},
        "link": {"door": str(outside), "door/precious": b"x"},
    }
    write_tar(folder / "packed/1.tar", entries.get(trick, {"door": str(outside)}))
    if trick == "link from another":
        write_tar(folder / "packed/2.tar", {"door/precious": b"x"})
    if trick == "zip":
        write_zip(folder / "packed/0.zip", {climb: b"x"})
    configure(user, {"from": folder / "packed", "extract": True}, "true", scratch=scratch)
    user.stint("run", "read", status=None, env={"TAR_OPTIONS": "-P", "UNZIP": "-:"})
    assert user.run(1)["state"] == ("completed" if trick in ("absolute", "zip") else "failed")
    assert digests(outside) == before and not leftovers(scratch)


def test_a_broken_archive_fails_the_run_and_is_named(user, folder, scratch):
    packed = make_files(folder / "packed", {"bad.tar.gz": 5 * KB})
    configure(user, {"from": packed, "extract": True}, scratch=scratch)
    user.stint("run", "read", status=1)
    assert f"cannot unpack {packed}/bad.tar.gz" in user.run(1)["reason"]


@pytest.fixture
def small_disk(scratch):
    require_root()
    scratch.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=10m", "small", scratch], check=True)
    yield scratch
    subprocess.run(["umount", "--lazy", scratch], check=True)


def test_a_small_disk_takes_what_fits_and_keeps_a_reserve(user, folder, small_disk):
    big = make_files(folder / "big", {f"{n:02}": MB for n in range(12)})
    configure(user, {"from": big}, scratch=small_disk)
    assert read(user) == (digests(big), {"09", "10", "11"})
    assert "room for 9 of the 12 files" in user.logs(1)


def test_least_recently_used_goes_first_and_nothing_in_use_goes(user, folder, small_disk):
    for name in "abcd":
        make_files(folder / name, {f"{name}.bin": 3 * MB})
    script = 'echo "I am up"; [ "$STINT_RUN_ID" != 1.1 ] || await go; survey'
    dataset = {"from": folder / "{which}", "keep": True}
    configure(user, dataset, script, scratch=small_disk, params={"which": "a"})
    user.submit("read")
    user.await_log(1, "I am up")
    for name in "bcbd":
        assert read(user, f"which={name}")[1] == set()
    assert sorted(path.stem for path in small_disk.rglob("*.bin")) == ["a", "b", "d"]
    user.write("go", "")
    assert user.finish(1)[0]["state"] == "completed"
