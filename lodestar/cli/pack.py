"""`lodestar pack`: a corpus as token shards."""

from typing import Annotated, Any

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
    Temperature,
    Template,
    Weight,
    cluster_at,
    corpus_argument,
    option,
    template_of,
    utf8_argument,
    weights_of,
)
from lodestar.cli.output import bars, say_json, say_table

_COUNTS = ("documents", "tokens", "trained_tokens", "empty_records", "skipped_records")


def command(
    load: Loader,
    model: Model,
    corpus: CorpusFiles,
    output: Annotated[
        Any,
        typer.Option(
            "-o", "--output", metavar="DIR", parser=corpus_argument, help="A folder, or its URL."
        ),
    ],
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
    shuffle: Annotated[
        int | None, option("--shuffle", metavar="SEED", help="Shuffle all the documents.")
    ] = None,
    validation: Annotated[
        float | None,
        option("--validation", metavar="SHARE", help="Set this share of the documents aside."),
    ] = None,
    weight: Weight = None,
    temperature: Temperature = None,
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
    weights, tokenizer = weights_of(weight), load(model)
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
            shuffle=shuffle,
            validation=validation,
            weights=weights,
            temperature=temperature,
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
    if held_out := manifest.get("validation"):
        counts += [("validation", "{documents:,} documents, {tokens:,} tokens".format(**held_out))]
    shards = f"{len(manifest['shards']):,}, of {manifest['dtype']}"
    say_table([*counts, ("shards", shards), ("output", output)])
    print()
    say_table(_source_rows(manifest))


def _source_rows(manifest: dict[str, Any]) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [("source", "documents", "tokens", "share", "times")]
    for source in manifest["sources"]:
        share = source["tokens"] / (manifest["tokens"] or 1)
        counts = f"{source['documents']:,}", f"{source['tokens']:,}"
        rows.append((source["name"], *counts, f"{share:.1%}", f"{source['times']:.4g}"))
    return rows
