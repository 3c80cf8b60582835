"""tiktoken, for `lodestar verify --against`.

    lodestar verify FOLDER --against "python examples/adapters/with_tiktoken.py cl100k_base"

In place of a name, give a rank file with --pattern, and --special TOKEN=ID for each special token.
"""

import argparse
import json
import sys

import tiktoken
from tiktoken.load import load_tiktoken_bpe

parser = argparse.ArgumentParser()
parser.add_argument("encoding", help="the name of an encoding, or with --pattern a rank file")
parser.add_argument("--pattern")
parser.add_argument("--special", action="append", default=[], metavar="TOKEN=ID")
parser.add_argument("--bos", type=int, nargs="*", default=[], help="ids to put before a text")
options = parser.parse_args()

if options.pattern:
    special = {token: int(at) for token, at in (each.rsplit("=", 1) for each in options.special)}
    ranks = load_tiktoken_bpe(options.encoding)
    encoding = tiktoken.Encoding(
        "ranks", pat_str=options.pattern, mergeable_ranks=ranks, special_tokens=special
    )
else:
    encoding = tiktoken.get_encoding(options.encoding)

for line in sys.stdin:
    request = json.loads(line)
    before = options.bos if request["add_special_tokens"] else []
    print(json.dumps({"ids": before + encoding.encode(request["text"], allowed_special="all")}))
