"""What a failed download commonly leaves in place of a file."""

_MARKUP = ("<!doctype", "<html", "<head>", "<?xml", "<!-- ")


def failed_download(data: bytes, *, may_be_markup: bool = False) -> str | None:
    """What these bytes are and what to do about it, if they begin like such a thing."""
    start = data[:4096].decode("utf-8-sig", "replace").lstrip().lower()
    if start.startswith("version https://git-lfs"):
        return "this is a Git LFS pointer, not the file itself. Run `git lfs pull`"
    if start.startswith(_MARKUP) and not may_be_markup:
        return (
            "this is an HTML or XML page, such as a server's error page. "
            "Download the raw file again"
        )
    return None
