"""Regexes for the first line of each kind of construct, as most languages write it.

They are for code that has no syntax tree. That is a file in a language with no grammar here, such as Swift or
the shell, and any code that does not parse. Where they find nothing, a rule is asked about the hunk instead.

Baselines hold anchors that were made with these regexes, so an edit here can stop an entry from matching.
"""

from ..constructs import Kind

_MODIFIERS = (
    r"(?:(?:pub(?:\(\w+\))?|public|private|protected|internal|static|final|abstract|open|sealed|partial"
    r"|override|async|suspend|unsafe|const|virtual|inline|export|local)\s+)*"
)
_KEYWORD = r"(?:fn|fun|func|function|def|defp|sub)\s+(?:self\.)?"
# As in Java and C: one or more words for the result's type, the name, and no semicolon at the end.
_TYPED = r"(?!(?:return|new|else|throw|await|if|for|while|match|case)\b)(?:[\w:<>\[\],?]+[\s*&]+){1,6}"
_BEFORE_A_FUNCTION = rf"{_MODIFIERS}(?:{_KEYWORD}|{_TYPED}(?=\w+\([^;]*[{{),]$))"

COMMON_FIRST_LINES: dict[Kind, str] = {
    "class": _MODIFIERS + r"(?:class|interface|trait|protocol)\s+(?P<name>\w+)",
    "test": rf"(?:{_BEFORE_A_FUNCTION}(?=test(?![a-z]))|(?:it|test)[\s(]['\"])(?P<name>[\w ]+)",
    "function": _BEFORE_A_FUNCTION + r"(?P<name>\w+)",
    "handler": (
        r"(?:\}\s*)?(?:catch|rescue)\b|(?:if let )?Err\(.*(?:=>|\{$)|(?:let\s+)?_\s*=.*\("
        r"|.*(?:\.ok\(\);|\.unwrap_or_default\(|\btry\?|\srescue\s|\|\|\s*true\b)|set \+e\b"
    ),
    "loop": r"(?:for|foreach|while|until)[\s(]|loop\s*\{",
    "assertion": r"(?i:(?:\w+[.:>-]+)?(?:xct)?assert\w*|expect(?:_\w+)?)[!.( ]",
    "skip": r"#\[ignore\b|@(?:Disabled|Ignore)|\[(?:Ignore|\w+\(Skip)\b|(?:xit|skip|pending)(?: ['\"]|$)",
    "cast": r".*(?:\btransmute\b|reinterpret_cast|\bas!\s|@SuppressWarnings|@Suppress\(|!!(?:\.|$))",
    "config": r".*(?i:getenv|env::var|GetEnvironmentVariable|\bENV(?:\[|\.fetch))\W+(?P<name>\w+)",
    "debug": r"(?:dbg!|e?println!?|System\.(?:out|err)\.print\w*|Console\.Write\w*|var_dump|puts)[( ]",
}
