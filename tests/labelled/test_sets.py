import io
import shutil
import tarfile
import zipfile

import pytest

from defectgate_runner.data.labelled import read_labelled, records

LABELS = "path,crack\na.png,1\ndeep/c.png,0\n"


def contents(images):
    return [(image.name, image.labels, image.group, image.path.read_bytes()) for image in images]


@pytest.fixture
def labelled(root):
    (root / "labels.csv").write_text(LABELS)
    return root


@pytest.fixture
def sorted_by_class(root, tmp_path):
    folder = tmp_path / "sorted"
    for source, target in [
        ("a.png", "Cracks/1.png"),
        ("a.png", "Rust/1.png"),
        ("b.png", "NoDamage/1.png"),
        ("deep/c.png", "Rust/north/2.PNG"),
        ("a.png", "Rust/._2.png"),
        ("a.png", "Rust/Thumbs.db"),
        ("a.png", "__MACOSX/Rust/2.png"),
    ]:
        (folder / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / source, folder / target)
    (folder / "notes.csv").write_text("who,when\n")
    return folder


def test_class_folders_label_their_images_and_a_copy_in_two_has_both(read, sorted_by_class):
    assert [(image.name, image.labels) for image in read("sorted", ["crack", "corrosion"])] == [
        ("Cracks/1.png", {"crack": True, "corrosion": True}),
        ("NoDamage/1.png", {"crack": False, "corrosion": False}),
        ("Rust/north/2.PNG", {"crack": False, "corrosion": True}),
    ]


def test_a_link_back_up_the_tree_is_not_followed(read, sorted_by_class):
    (sorted_by_class / "Rust" / "again").symlink_to(sorted_by_class)
    assert len(read("sorted")) == 3


@pytest.mark.parametrize(
    ("stray", "words"), [("graffiti/1.png", "'graffiti' names no class"), ("1.png", "'1.png' is in no")]
)
def test_an_image_outside_the_class_folders_is_named(refusal, sorted_by_class, stray, words):
    (sorted_by_class / stray).parent.mkdir(exist_ok=True)
    (sorted_by_class / stray).touch()
    assert words in refusal("sorted")


def test_a_folder_with_two_label_files_must_say_which(read, refusal, root):
    (root / "train.csv").write_text(LABELS)
    assert len(read("set")) == 2
    (root / "test.csv").write_text(LABELS)
    assert "test.csv, train.csv" in refusal("set")


@pytest.mark.parametrize(
    ("uri", "words"), [("gone", "does not exist"), ("set/a.png", "is one image"), ("work", "holds no image")]
)
def test_a_uri_that_is_no_set_is_refused(refusal, root, uri, words):
    assert words in refusal(uri)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
@pytest.mark.parametrize("layout", ["labelled", "sorted_by_class"])
@pytest.mark.parametrize("with_top_folder", [True, False])
def test_an_archive_reads_as_its_folder_does(read, request, tmp_path, kind, layout, with_top_folder):
    folder = request.getfixturevalue(layout)
    where = (folder.parent, folder.name) if with_top_folder else (folder, ".")
    packed = shutil.make_archive(tmp_path / "packed", kind, *where)
    assert contents(read(packed, confined_to=(tmp_path,))) == contents(read(folder))


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def test_nothing_in_an_archive_is_written_or_read_outside_it(refusal, root, tmp_path):
    assert "lies outside it" in refusal(zipped(tmp_path / "up.zip", {"../../up.png": "x"}))
    assert not (tmp_path / "up.png").exists()
    listing = {"labels.csv": f"path,crack\n{root}/a.png,1\n"}
    assert "lies outside the archive" in refusal(zipped(tmp_path / "out.zip", listing))


def test_a_link_in_an_archive_is_named(refusal, root, tmp_path):
    (root / "link.png").symlink_to("a.png")
    assert "link or device, './link.png'" in refusal(shutil.make_archive(tmp_path / "linked", "tar", root))


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_that_was_cut_short_is_refused(refusal, labelled, tmp_path, kind):
    packed = tmp_path / shutil.make_archive(tmp_path / "packed", kind, labelled)
    packed.write_bytes(packed.read_bytes()[: packed.stat().st_size // 2])
    assert "cannot be unpacked" in refusal(packed)


def test_an_archive_is_refused_by_its_declared_size_before_it_is_unpacked(refusal, tmp_path):
    header = tarfile.TarInfo("crack/huge.png")
    header.size = records.MAX_SET_BYTES + 1
    (tmp_path / "huge.tar").write_bytes(header.tobuf() + io.DEFAULT_BUFFER_SIZE * b"\0")
    assert "over the limit" in refusal("huge.tar")


def test_too_many_files_are_refused(refusal, sorted_by_class, monkeypatch):
    monkeypatch.setattr(records, "MAX_FILES", 2)
    assert "over the limit of 2 files" in refusal("sorted")


def uploaded(minio, folder):
    bucket = minio.bucket()
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        minio.client.put_object(Bucket=bucket, Key=f"v1/{path.relative_to(folder)}", Body=path.read_bytes())
    minio.client.put_object(Bucket=bucket, Key="v10/crack/other.png", Body=b"of another prefix")
    return bucket


@pytest.mark.slow
def test_a_set_in_s3_reads_as_its_folder_does(read, minio, labelled, sorted_by_class, tmp_path):
    by_file, by_class = uploaded(minio, labelled), uploaded(minio, sorted_by_class)
    minio.client.upload_file(shutil.make_archive(tmp_path / "packed", "gztar", labelled), by_file, "v1.tar.gz")
    for key in ("v1", "v1/", "v1/labels.csv", "v1.tar.gz"):
        assert contents(read(f"s3://{by_file}/{key}", confined_to=())) == contents(read(labelled))
    assert contents(read(f"s3://{by_class}/v1")) == contents(read(sorted_by_class))


@pytest.mark.slow
def test_only_the_images_that_are_asked_for_leave_s3(read, minio, labelled, sorted_by_class, tmp_path):
    for folder in (labelled, sorted_by_class):
        listed = read(f"s3://{uploaded(minio, folder)}/v1", reader=read_labelled)
        before = set((tmp_path / "work").iterdir())
        paths = listed.fetch(listed.images[-1:])
        assert set((tmp_path / "work").iterdir()) - before == set(paths)


@pytest.mark.slow
def test_what_s3_lacks_is_named(refusal, minio, labelled):
    (labelled / "deep/c.png").unlink()
    bucket = uploaded(minio, labelled)
    assert f"s3://{bucket}/v1/deep/c.png was not found" in refusal(f"s3://{bucket}/v1/labels.csv")
    assert "neither an object nor a prefix" in refusal(f"s3://{bucket}/v2")
