"""Cache keys: the wildcard values `label-digest` that artifact paths consist of."""

import hashlib
import json
import re
from typing import Any

DIGEST_LENGTH = 10
MAX_LABEL_LENGTH = 60
CACHE_KEY_PATTERN = rf"[\w.+-]+-[0-9a-f]{{{DIGEST_LENGTH}}}"


def compute_digest(value: Any) -> str:
    """Return a short hash of the JSON-serialisable `value`."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:DIGEST_LENGTH]


def format_cache_key(label: str, hash_input: Any) -> str:
    """Return `label`, made safe for a path, followed by the digest of `hash_input`."""
    safe_label = re.sub(r"[^\w.+-]", "_", label, flags=re.ASCII)[:MAX_LABEL_LENGTH]
    return f"{safe_label}-{compute_digest(hash_input)}"
