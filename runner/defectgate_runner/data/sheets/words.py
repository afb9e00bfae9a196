"""How people spell names, truth values and gaps."""

import re
import unicodedata
from functools import lru_cache

MISSING = ("", "na", "n/a", "#n/a", "#nv", "nan", "<na>", "nat", "null", "none", "\\n")
# Excel writes its truth values in the language that it is installed in.
_TRUE = "true t yes y wahr ja vrai oui verdadero verdadeiro vero waar sant sann sand tosi prawda pravda igaz"
_FALSE = "false f no n falsch nein faux non falso onwaar falskt usann falsk epätosi fałsz nepravda hamis"
TRUTH = dict.fromkeys(_TRUE.split(), 1) | dict.fromkeys(_FALSE.split(), 0)


@lru_cache(1024)
def folded(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def words(name: str) -> list[str]:
    """The words of a name in snake_case, camelCase or plain text, in lower case."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.casefold())
