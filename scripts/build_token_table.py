"""Rebuild the token table from two vocabulary files in tiktoken's format. NOTICE says where they are.

python -m scripts.build_token_table O200K_BASE QWEN_3_5
"""

import argparse
import base64
import hashlib
import sys
from pathlib import Path

from typesafe_jev.tokens import table
from typesafe_jev.tokens.text import merged_length

O200K_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
QWEN_SHA256 = "8dde380a6405e935f5de16a99eb61c824f3f814dd1ed298784c72babb7a03cdd"
EXPECTED_SIZES = (247_843, 135_081, 53_851)


def read_ranks(path: Path, sha256: str) -> dict[bytes, int]:
    try:
        data = path.read_bytes()
    except OSError as error:
        sys.exit(f"Cannot read {path}: {error.strerror}.")
    if hashlib.sha256(data).hexdigest() != sha256:
        sys.exit(f"{path} is not the expected vocabulary: its SHA-256 should be {sha256}.")
    return {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, data.splitlines())}


def all_substrings_in(data: bytes, tokens: set[bytes]) -> bool:
    return all(data[i:j] in tokens for i in range(len(data)) for j in range(i + 1, len(data) + 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("o200k", type=Path)
    parser.add_argument("qwen", type=Path)
    args = parser.parse_args()
    o200k, qwen = read_ranks(args.o200k, O200K_SHA256), read_ranks(args.qwen, QWEN_SHA256)

    rebuilt = {token for token in qwen if merged_length(token, qwen) == 1}
    whole = rebuilt & o200k.keys()
    merges = [
        token for token in sorted(o200k, key=o200k.__getitem__) if all_substrings_in(token[:-1], rebuilt)
    ]
    if (sizes := (len(rebuilt), len(whole), len(merges))) != EXPECTED_SIZES:
        sys.exit(f"The three sets have {sizes} tokens, not {EXPECTED_SIZES}.")
    print(f"Wrote {table.PATH.write_bytes(table.pack(whole, merges)):,} bytes to {table.PATH}.")


if __name__ == "__main__":
    main()
