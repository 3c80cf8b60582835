"""What a failed download commonly leaves in place of a file."""

import codecs

_MARKUP = (b"<!doctype", b"<html", b"<head>", b"<?xml", b"<!-- ")


def impostor(data: bytes, *, may_be_markup: bool = False) -> str | None:
    """What these bytes are and what to do about it, if they begin like such a thing."""
    start = data[:4096].removeprefix(codecs.BOM_UTF8).lstrip().lower()
    if start.startswith(b"version https://git-lfs"):
        return "this is a Git LFS pointer, not the file itself. Run `git lfs pull`"
    if start.startswith(_MARKUP) and not may_be_markup:
        return (
            "this is an HTML or XML page, such as a server's error page. "
            "Download the raw file again"
        )
    return None
