import bz2
import gzip
import io
import lzma
import random
import stat
import tarfile
import zipfile

import pytest

from progsmith.errors import SourceError
from progsmith.store import is_archive, read_archive

FILES = {"a.txt": b"first", "sub/é b.txt": random.Random(0).randbytes(3000)}


def tar_bytes(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def zip_bytes(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def header(name, **fields):
    info = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(info, field, value)
    return info.tobuf(tarfile.GNU_FORMAT)


PACKED = {
    "tar": tar_bytes(FILES),
    "gzip": gzip.compress(tar_bytes(FILES)),
    "bzip2": bz2.compress(tar_bytes(FILES)),
    "xz": lzma.compress(tar_bytes(FILES)),
    "lzma": lzma.compress(tar_bytes(FILES), lzma.FORMAT_ALONE),
    "zip": zip_bytes(FILES),
}


@pytest.fixture
def unpack(tmp_path):
    def unpack(data):
        path = tmp_path / "no-suffix"
        path.write_bytes(data)
        assert is_archive(path)
        return {member.name: b"".join(member.chunks) for member in read_archive(path)}

    return unpack


@pytest.mark.parametrize("kind", PACKED)
def test_each_kind_is_known_by_its_content(unpack, kind):
    assert unpack(PACKED[kind]) == FILES


def test_text_is_no_archive_unless_its_name_says_so(tmp_path):
    for name in ("page.cl", "page.TAR.GZ"):
        (tmp_path / name).write_text("<html>Not found</html>")
    assert not is_archive(tmp_path / "page.cl")
    assert is_archive(tmp_path / "page.TAR.GZ")
    with pytest.raises(SourceError, match="neither tar nor zip"):
        list(read_archive(tmp_path / "page.TAR.GZ"))


@pytest.mark.parametrize("kind", PACKED)
@pytest.mark.parametrize("length", [600, 1024, 1100, 2900])
def test_a_truncated_archive_is_refused(unpack, kind, length):
    with pytest.raises(SourceError, match="broken archive"):
        unpack(PACKED[kind][:length])


@pytest.mark.parametrize("kind", ["gzip", "bzip2", "xz", "zip"])
def test_a_flipped_bit_is_noticed(unpack, kind):
    data = bytearray(PACKED[kind])
    data[1500] ^= 1
    with pytest.raises(SourceError, match="broken archive"):
        unpack(data)


@pytest.mark.parametrize("pack", [tar_bytes, zip_bytes])
@pytest.mark.parametrize("name", ["../a", "/tmp/a", "sub/../../a", "C:/a"])
def test_a_name_that_points_outside_is_refused(unpack, pack, name):
    with pytest.raises(SourceError, match="points outside"):
        unpack(pack({name: b"text"}))


@pytest.mark.parametrize("target", ["../../a", "/a"])
def test_a_link_that_points_outside_is_refused(unpack, target):
    link = zipfile.ZipInfo("sub/link")
    link.external_attr = stat.S_IFLNK << 16
    kinds = (tarfile.SYMTYPE, tarfile.LNKTYPE)
    tars = [header("sub/link", type=kind, linkname=target) + bytes(1024) for kind in kinds]
    for data in (zip_bytes({link: target}), *tars):
        with pytest.raises(SourceError, match=f"sub/link -> {target}' points outside"):
            unpack(data)


def test_a_bomb_is_refused_before_it_is_unpacked(unpack):
    with pytest.raises(SourceError, match="archive bomb"):
        unpack(gzip.compress(header("zeros", size=1 << 40) + bytes(1 << 20)))
    with pytest.raises(SourceError, match="broken archive"):
        unpack(gzip.compress(header("pax", type=tarfile.XHDTYPE, size=1 << 40) + bytes(1 << 20)))


@pytest.mark.parametrize(
    ("name", "size"),
    [("data.tar", 10**9), ("data.tar", -60), ("//", 10**9), ("/", -60), ("#1/999999999", 0)],
    ids=["cut short", "negative", "huge table of names", "loop", "huge name"],
)
def test_a_deb_whose_header_lies_is_broken(tmp_path, name, size):
    header = f"!<arch>\n{name:16}{0:<24}{644:<8}{size:<10}`\n"
    (tmp_path / "a.deb").write_bytes(header.encode() + tar_bytes(FILES)[:2000])
    with pytest.raises(SourceError, match="broken archive"):
        list(read_archive(tmp_path / "a.deb"))
