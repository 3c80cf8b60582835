"""SentencePiece, for `lodestar verify --against`.

    lodestar verify FOLDER --against \\
        "python examples/adapters/with_sentencepiece.py FOLDER/tokenizer.model --bos"
"""

import argparse
import json
import sys

from sentencepiece import SentencePieceProcessor

parser = argparse.ArgumentParser()
parser.add_argument("model")
parser.add_argument("--bos", action="store_true", help="special tokens include one at the start")
parser.add_argument("--eos", action="store_true", help="special tokens include one at the end")
options = parser.parse_args()
processor = SentencePieceProcessor(model_file=options.model)

for line in sys.stdin:
    request = json.loads(line)
    special = request["add_special_tokens"]
    ends = {"add_bos": special and options.bos, "add_eos": special and options.eos}
    print(json.dumps({"ids": processor.encode(request["text"], **ends)}))
