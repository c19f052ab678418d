"""A job's failure reaches the API as the class that the worker raised."""

from catalog_store.model.errors import LakewardError


def _descendants(error_class):
    for subclass in error_class.__subclasses__():
        yield subclass
        yield from _descendants(subclass)


def test_every_error_comes_back_from_its_record_as_itself():
    classes = list(_descendants(LakewardError))
    assert classes
    for error_class in classes:
        record = error_class("It failed.", field="name", row=3).to_record()
        restored = LakewardError.from_record(record)
        assert (type(restored), restored.to_record()) == (error_class, record)
