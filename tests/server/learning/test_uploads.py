"""Sending pictures: untidy folders and zips, the limits, and who may send them."""

import os
import re
import shutil
import stat
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from slotpaint.imaging.files import pictures_in
from slotpaint.server.access import Access
from slotpaint.server.learning import archives
from slotpaint.server.learning.limits import LIMITS

TAGS = {"Uploads", "Jobs", "Review", "Your own models"}


@pytest.fixture
def upload(idle):
    return idle.post("/uploads").json()["id"]


def test_an_untidy_zip_gives_its_pictures_and_a_reason_for_each_other_file(idle, data, sender):
    (_, first), (_, second), (_, third) = sender.drawings[:3]
    link = zipfile.ZipInfo("link.png")
    link.external_attr = stat.S_IFLNK << 16
    packed = zipfile.ZipInfo("packed.png")
    packed.compress_type = zipfile.ZIP_BZIP2
    pictures = [("a/first.PNG", first), ("../../outside.png", second), ("Фото\\третье.jpg", third)]
    litter = [("__MACOSX/a/._first.PNG", "x"), (".DS_Store", "x"), ("a/Thumbs.db", "x"), ("empty/", "")]
    others = [("copy.png", first), ("notes.txt", "x"), ("broken.jpg", "x"), ("inner.zip", "x"), (link, "a/first.PNG")]
    zipped = sender.zipped([*pictures, *litter, *others, (packed, third)])
    upload = sender.upload(idle, [("all.zip", zipped)], name="../My <toons>")

    info = idle.get(f"/uploads/{upload}").json()
    assert (info["name"], info["pictures"], info["bytes"]) == ("My-toons", 3, len(first + second + third))
    reasons = sender.skipped(idle, f"/uploads/{upload}")
    causes = {"copy.png": "copy of a/first.PNG", "notes.txt": "its name", "broken.jpg": "not a PNG"}
    causes |= {"inner.zip": "inside another", "link.png": "a link", "packed.png": "bzip2"}
    assert reasons.keys() == causes.keys() and all(cause in reasons[name] for name, cause in causes.items())
    assert {path.parent for path in data.parent.rglob("*.png")} == {data / "uploads" / upload / "My-toons"}
    assert idle.get(f"/uploads/{upload}/preview.jpg").content.startswith(b"\xff\xd8")


def test_thumbnails_and_masks_are_skipped_in_whichever_batch_they_come(idle, data, sender, kit):
    names = ["a/7-masklabel.png", "a/@eaDir/7.png/SYNOPHOTO_THUMB_M.png", "a/7.png", "a/8_mask.png"]
    files = [(name, content) for name, (_, content) in zip(names, sender.drawings, strict=False)]
    for place in (0, 3):
        files[place] = names[place], kit.saved(Image.new("L", (8, 8), place))
    heic = kit.saved(kit.avatar(64), "HEIF")
    upload = sender.upload(idle, files[:2])
    info = sender.add(idle, upload, [*files[2:], ("a/8.HEIC", heic)]).json()
    assert (info["pictures"], info["skipped"], info["bytes"]) == (2, 3, len(files[2][1] + heic))
    assert sender.skipped(idle, f"/uploads/{upload}").keys() == {names[0], names[1], names[3]}
    assert sorted(file.suffix for file in pictures_in(data / "uploads")) == [".heif", ".png"]


def test_a_batch_that_is_sent_again_counts_once(idle, sender):
    upload = sender.upload(idle, sender.drawings[:20])
    info = sender.add(idle, upload, sender.drawings[10:]).json()
    assert (info["pictures"], info["skipped"]) == (30, 0)


def test_copies_and_masks_do_not_count_towards_the_limit_and_pictures_named_as_masks_do(idle, sender, kit, monkeypatch):
    monkeypatch.setattr(LIMITS, "pictures", 3)
    named = ["mustang.jpg", "mustang-gt.jpg", "mustang_label.jpg", "mustang-matte.jpg"]
    *pictures, fourth = [(name, content) for name, (_, content) in zip(named, sender.drawings, strict=False)]
    files = [*pictures, ("mustang-mask.png", kit.saved(Image.new("1", (8, 8))))]
    upload = sender.upload(idle, [("a.zip", sender.zipped(files))] * 2)
    for again in (files, [(f"elsewhere/{name}", content) for name, content in files]):
        assert sender.add(idle, upload, [("a.zip", sender.zipped(again))]).json()["pictures"] == 3
    assert sender.add(idle, upload, [fourth]).status_code == 413


def test_a_cut_zip_is_refused_alone_and_skipped_among_pictures(idle, upload, sender):
    cut = ("cut.zip", sender.zipped(sender.drawings[:2])[:-30])
    assert "cut short" in sender.add(idle, upload, [cut]).json()["detail"]
    info = sender.add(idle, upload, [cut, sender.drawings[0]]).json()
    assert (info["pictures"], info["skipped"]) == (1, 1)


@given(changes=st.lists(st.tuples(st.integers(-150, 60), st.integers(0, 255)), min_size=1, max_size=6))
def test_no_damage_to_a_zip_is_a_server_error(idle_server, sender, changes):
    client, _ = idle_server
    damaged = bytearray(sender.zipped(sender.drawings[:2]))
    for place, byte in changes:
        damaged[place] = byte
    upload = client.post("/uploads").json()["id"]
    assert sender.add(client, upload, [("a.zip", bytes(damaged))]).status_code in (200, 413, 422)


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [("pictures", 3, "4 pictures"), ("files", 3, "more than 3 files"), ("unpacked_bytes", 2**19, "once unpacked")],
)
def test_a_zip_past_a_limit_is_refused_before_it_is_unpacked(idle, sender, monkeypatch, limit, value, cause):
    upload = sender.upload(idle, sender.drawings[:1])
    monkeypatch.setattr(LIMITS, limit, value)
    monkeypatch.setattr(archives, "unpack", lambda *_: pytest.fail("it was unpacked"))
    reply = sender.add(idle, upload, [("a.zip", sender.zipped((f"{n}.png", bytes(2**18)) for n in range(3)))])
    assert reply.status_code == 413 and cause in reply.json()["detail"]
    assert idle.get(f"/uploads/{upload}").json()["pictures"] == 1
    assert idle.get("/learning").json()["limits"][limit] == value


def test_a_request_past_a_limit_is_refused(idle, upload, sender, monkeypatch):
    path, form = f"/uploads/{upload}/files", {"Content-Type": "multipart/form-data; boundary=x"}
    for route in (path, "/models/import"):
        declared = idle.post(route, content=b"", headers=form | {"Content-Length": str(LIMITS.request_bytes + 1)})
        assert (declared.status_code, declared.json()["detail"]) == (413, "body: it is larger than 4 GiB")
    monkeypatch.setattr(LIMITS, "request_files", 2)
    assert sender.add(idle, upload, sender.drawings[:3]).status_code == 413
    monkeypatch.setattr(LIMITS, "picture_bytes", 100)
    assert sender.add(idle, upload, sender.drawings[:1]).json()["skipped"] == 1
    monkeypatch.setattr(LIMITS, "request_bytes", 1000)
    assert idle.post(path, content=iter([bytes(2000)]), headers=form).status_code == 413


def test_a_full_disk_refuses_pictures(idle, data, upload, sender, monkeypatch):
    usage = shutil.disk_usage(data)
    for is_full in (lambda folder: folder.is_relative_to(data), lambda folder: not folder.is_relative_to(data)):
        monkeypatch.setattr(
            shutil, "disk_usage", lambda at, is_full=is_full: usage._replace(free=2**40 * (not is_full(at)))
        )
        assert "has room for 0 MiB" in sender.add(idle, upload, sender.drawings[:1]).json()["detail"]


def test_a_body_that_is_not_files_is_told_how_to_send_them(idle, upload):
    broken = {"content": b"junk", "headers": {"Content-Type": "multipart/form-data; boundary=x"}}
    for body in ({"json": {}}, {"files": {"other": ("a.png", b"x")}}, {"data": {"files": "a.png"}}, broken):
        reply = idle.post(f"/uploads/{upload}/files", **body)
        assert reply.status_code == 422 and "curl -F files=@FILE" in reply.json()["detail"]


def test_an_upload_stays_while_a_job_uses_it_and_otherwise_for_a_day(idle, data, sender):
    used, old, fresh = sender.upload(idle), *(sender.upload(idle, sender.drawings[:1]) for _ in range(2))
    job = idle.post("/jobs", json={"upload": used, "preset": "compact"}).json()["id"]
    for upload in (used, old):
        os.utime(data / "uploads" / upload / "upload.json", (0, 0))
    idle.post("/uploads")
    assert [idle.get(f"/uploads/{upload}").status_code for upload in (used, old, fresh)] == [200, 404, 200]
    for reply in (idle.delete(f"/uploads/{used}"), sender.add(idle, used, sender.drawings[:1])):
        assert "a job uses it" in reply.json()["detail"]
    idle.post(f"/jobs/{job}/cancel")
    assert idle.delete(f"/jobs/{job}").status_code == idle.delete(f"/uploads/{fresh}").status_code == 204
    assert not (data / "uploads" / used).exists() and not (data / "uploads" / fresh).exists()


@pytest.mark.parametrize(("access", "status"), [(Access(read_only=True), 403), (Access("long-secret"), 401)])
def test_every_route_is_closed_by_read_only_and_by_the_token(start, idle, data, mine, access, status):
    client = start(data, access=access)
    routes = [
        (method, re.sub(r"{\w+}", "mine", path))
        for path, methods in idle.app.openapi()["paths"].items()
        for method, operation in methods.items()
        if TAGS & set(operation.get("tags", ()))
    ]
    assert len(routes) >= 28
    assert {route: client.request(*route).status_code for route in routes} == dict.fromkeys(routes, status)
    assert list(data.iterdir()) == [mine.parent] and mine.exists()
    page = client.get("/", headers={"Authorization": "Bearer long-secret"})
    assert page.is_success and ("New model" in page.text) != access.read_only
