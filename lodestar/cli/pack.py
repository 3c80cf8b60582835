"""`lodestar pack`: a corpus as token shards."""

from pathlib import Path
from typing import Annotated

import typer

from lodestar.cli.options import (
    AllowSpecial,
    CorpusFiles,
    Documents,
    Field,
    Format,
    Json,
    Loader,
    Model,
    NoSpecialTokens,
    Overwrite,
    Ray,
    SkipBad,
    Template,
    cluster_at,
    option,
    template_of,
    utf8_argument,
)
from lodestar.cli.output import bars, say_json, say_table

_COUNTS = ("documents", "tokens", "trained_tokens", "empty_records", "skipped_records")


def command(
    load: Loader,
    model: Model,
    corpus: CorpusFiles,
    output: Annotated[Path, option("-o", "--output", metavar="DIR", help="The folder to write.")],
    documents: Documents = "files",
    eot: Annotated[
        bool, option("--eot/--no-eot", help="End each document with the end-of-text token.")
    ] = True,
    eot_token: Annotated[
        str | None, option("--eot-token", metavar="TOKEN", help="End each with this token.")
    ] = None,
    no_special_tokens: NoSpecialTokens = False,
    special_as_text: Annotated[
        bool,
        option("--special-as-text/--no-special-as-text", help="Read special tokens as plain text."),
    ] = True,
    chat: Annotated[
        bool, option("--chat", help="Each record is a conversation; also write its mask.")
    ] = False,
    template: Template = None,
    allow_special: AllowSpecial = None,
    shard_tokens: Annotated[
        int, typer.Option("--shard-tokens", metavar="N", min=1, help="The most in one shard.")
    ] = 2**28,
    field: Field = None,
    format: Format = None,
    skip_bad: SkipBad = False,
    threads: Annotated[
        int | None,
        option("--threads", metavar="N", help="One for each core, up to 16, by default."),
    ] = None,
    ray: Ray = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a corpus as token shards for numpy and Megatron. Repeat the command to resume it."""
    from lodestar.packing import pack

    if eot_token is not None and not eot:
        raise ValueError("--eot-token does not go with --no-eot; give one")
    tokenizer = load(model)
    with cluster_at(ray) as cluster, bars() as progress:
        manifest = pack(
            tokenizer,
            corpus,
            output,
            documents=documents,
            eot=eot if eot_token is None else utf8_argument(eot_token),
            add_special_tokens=not no_special_tokens,
            special_as_text=special_as_text,
            chat=chat,
            template=template_of(template),
            allow_special=allow_special or (),
            shard_tokens=shard_tokens,
            field=field,
            format=format,
            skip_bad=skip_bad,
            threads=threads,
            cluster=cluster,
            overwrite=overwrite,
            progress=progress,
        ).manifest
    if as_json:
        say_json(manifest)
        return
    counts = [(key.replace("_", " "), f"{manifest[key]:,}") for key in _COUNTS if key in manifest]
    shards = f"{len(manifest['shards']):,}, of {manifest['dtype']}"
    say_table([*counts, ("shards", shards), ("output", output)])
