"""Rebuild the token table from two vocabulary files in tiktoken's format. NOTICE says where they are.

python -m scripts.build_token_table O200K_BASE QWEN_3_5

`typesafe_jev/tokens/text.py` explains how the table is used to count tokens.
"""

import argparse
import base64
import hashlib
import sys
from itertools import combinations
from pathlib import Path

from typesafe_jev.tokens import table
from typesafe_jev.tokens.text import merged_length

O200K_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
QWEN_SHA256 = "8dde380a6405e935f5de16a99eb61c824f3f814dd1ed298784c72babb7a03cdd"
# These are the sizes of the three sets that `main` works out.
EXPECTED_SIZES = (247_843, 135_081, 53_851)


def read_ranks(path: Path, sha256: str) -> dict[bytes, int]:
    """Read a vocabulary, in which each line has a token in base64 and then the token's rank."""
    try:
        data = path.read_bytes()
    except OSError as error:
        sys.exit(f"Cannot read {path}: {error.strerror}.")
    if hashlib.sha256(data).hexdigest() != sha256:
        sys.exit(f"{path} is not the expected vocabulary: its SHA-256 should be {sha256}.")
    ranks = {}
    for line in data.splitlines():
        token, rank = line.split()
        ranks[base64.b64decode(token)] = int(rank)
    return ranks


def all_substrings_in(data: bytes, tokens: set[bytes]) -> bool:
    return all(data[start:end] in tokens for start, end in combinations(range(len(data) + 1), 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("o200k", type=Path)
    parser.add_argument("qwen", type=Path)
    args = parser.parse_args()
    o200k = read_ranks(args.o200k, O200K_SHA256)
    qwen = read_ranks(args.qwen, QWEN_SHA256)

    # A token of Qwen's is kept only if merging its own bytes gives that one token again.
    reachable = {token for token in qwen if merged_length(token, qwen) == 1}
    whole_tokens = reachable & o200k.keys()
    o200k_by_rank = sorted(o200k, key=lambda token: o200k[token])
    merges = [token for token in o200k_by_rank if all_substrings_in(token[:-1], reachable)]

    sizes = (len(reachable), len(whole_tokens), len(merges))
    if sizes != EXPECTED_SIZES:
        sys.exit(f"The three sets have {sizes} tokens, not {EXPECTED_SIZES}.")
    byte_count = table.PATH.write_bytes(table.pack(whole_tokens, merges))
    print(f"Wrote {byte_count:,} bytes to {table.PATH}.")


if __name__ == "__main__":
    main()
