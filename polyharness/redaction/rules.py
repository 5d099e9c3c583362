"""Secrets that are known by their shape or their place. Every repeat is bounded or possessive, so time stays linear."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from polyharness.redaction.spans import Span, lower_case, matches_near
from polyharness.redaction.syntax import value_at
from polyharness.redaction.values import is_digest, is_key, is_made_up, is_passphrase, is_password, is_stand_in
from polyharness.redaction.words import is_random


@dataclass(frozen=True)
class Rule:
    name: str
    cue: str
    """A pattern in lower case. Only text near it is searched."""
    pattern: str
    """The secret is its group `secret`, or else the value that follows the match."""
    accepts: Callable[[str], bool] = is_password

    @cached_property
    def cue_regex(self) -> re.Pattern[str]:
        return re.compile(self.cue)

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    def spans(self, text: str, lowered: str) -> Iterator[Span]:
        for found in matches_near(self.regex, text, self.cue_regex, lowered):
            if "secret" in self.regex.groupindex:
                if self.accepts(found["secret"][:200]):
                    yield Span(*found.span("secret"), self.name)
            elif (value := value_at(text, found.end())) and self.accepts(value.text):
                yield value.span(text, self.name)


def _is_token(value: str) -> bool:
    return is_random(value) and not re.search(r"(?i:x{6})|EXAMPLE|0{10}", value)


def _is_signature(value: str) -> bool:
    return len(value) >= 12 and is_random(value) and not is_stand_in(value)


def _is_unguessable_path(value: str) -> bool:
    return is_key(value) and not re.fullmatch("[0-9a-f]{40}", value)


def _is_argument(value: str) -> bool:
    return is_password(value) and not value.startswith("-")


def _is_lone_key(value: str) -> bool:
    return is_key(value) and not is_digest(value)


# A token can follow the two characters `\n`, as it does in JSON that was printed.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_SAME_COMMAND = r"(?:\\\r?\n|[^\n|;&]){0,300}?"
_WORD = r"(?:\"[^\"\n]{0,80}\"|'[^'\n]{0,80}'|[^\s\"'|;&-][^\s|;&]{0,80}+)"
_ARGUMENT = r"""(?:"[^"\n]{0,200}"|'[^'\n]{0,200}'|[\w.$]{1,60}+)"""
_QUOTED = r"""(?=[a-z]?\\?["'`])"""


def _command(programs: str, before_password: str, accepts: Callable[[str], bool] = _is_argument) -> Rule:
    pattern = rf"{_WORD_START}(?:{programs})\b{_SAME_COMMAND}[ \t\"'](?:{before_password})"
    return Rule("password on a command line", programs.lower(), pattern, accepts)


def _user_and_password(separator: str) -> str:
    return rf"[\"']?[\w.@\\/+${{}}-]{{0,80}}+{separator}"


_TOKENS = (
    Rule(
        "access token",
        r"sk[-_]|rk_|github_pat_|glpat-|xox|pypi-|aiza|gh[opsur]_|npm_|hf_|whsec_|akia|asia|eyj|hv[sb]\.|ya29|age-secret",
        _WORD_START
        + r"(?P<secret>(?:sk-(?:ant|proj|svcacct|or)-|github_pat_|glpat-|xox[abeprs]-|pypi-AgE|AIza|hv[sb]\.|ya29\."
        r"|AGE-SECRET-KEY-)"
        r"[\w-]{20,}+"
        r"|(?:gh[opsur]_|npm_|hf_|sk-|[sr]k_(?:live|test)_|whsec_)[A-Za-z0-9]{24,}+"
        r"|(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])"
        r"|(?<![_-])eyJ[\w-]{8,500}+\.eyJ[\w-]{8,}+(?:\.[\w-]{8,}+)?)",
        _is_token,
    ),
    Rule("authorization header", "authorization ", r"\bAuthorization \\?\"[A-Z]\w{1,20} ", _is_signature),
    Rule("access token", "bearer", r"(?i)\bbearer[ \t]{1,3}", _is_signature),
    Rule("authorization header", "basic ", r"\bBasic (?P<secret>[A-Za-z0-9+/]{14,}+={0,2})", _is_signature),
    Rule(
        "authorization header",
        r"authorization",
        r"(?i)authorization: [^\n]{1,300}?\b(?:signature|response)=",
        _is_signature,
    ),
    Rule(
        "private key",
        r'"(?:d|p|q|dp|dq|qi|k)\\?"',
        r'"(?:d|p|q|dp|dq|qi|k)\\?": ?\\?"(?P<secret>[\w-]{22,}+)',
        _is_lone_key,
    ),
)
_ADDRESSES = (
    Rule(
        "password in a URL",
        r":\\?/\\?/",
        r":\\?/\\?/([^\s/:'\"]{0,100}+):(?!\d{1,5}[/?]|\1@)(?P<secret>[^\s'\"]{3,200}?)@[\w\[${.-]++(?![^\s/'\",]{0,60}@)",
    ),
    Rule("token in a URL", "://", r"://(?P<secret>[\w-]{20,300}+)(?::[\w-]{0,20})?@\w", _is_signature),
    Rule("password in a connection string", r"@(?:tcp|unix)\(", r"\w:(?P<secret>[^\s:'\"]{3,100})@(?:tcp|unix)\("),
    Rule(
        "password in a connection string",
        "sqlplus|oracle:|expdp|impdp|rman|sqlldr|connect ",
        r"(?:(?:sqlplus|expdp|impdp|rman|sqlldr|CONNECT)(?: -\w{1,9}| target){0,3} |oracle:\w{3,4}:)"
        r"\w{1,40}/(?P<secret>[^\s@]{3,100}+)",
    ),
    Rule(
        "signed URL",
        r"(?:sig|signature|code|hmac|ticket|key|appid)=",
        r"(?i)(?:[?&]|&amp;|\\u0026)(?:[\w-]{0,12}(?:signature|hmac|key|[_-]sig)|sig|code|ticket|appid)=(?P<secret>[\w%+/=.~-]{12,}+)",
        _is_signature,
    ),
    Rule(
        "secret URL",
        r"hook|hc-ping|/reset|-reset|/invite|/magic",
        r"://(?:[\w.-]{0,40}(?:hooks?|hc-ping)\.[\w.:-]{1,60}+"
        r"|\S{1,100}?/(?:[\w-]{0,12}[hH]ook\w{0,3}|[\w-]{0,9}reset[\w-]{0,9}|invite|magic[\w-]{0,5}))"
        r"/(?!commit|blob|tree)(?:(?:[a-z_-]{1,20}|v?\d{1,20})/|(?!)){0,4}+(?P<secret>[\w@/=.-]{16,}+)",
        _is_unguessable_path,
    ),
    Rule(
        "secret URL",
        r"/(?:key|token|integration|trigger|unsubscribe|v\d)/|rtmps?:",
        r"(?:://\S{1,100}?/(?:key|token|integration|trigger|unsubscribe|v\d)|rtmps?://\S{1,80}?/\w{1,20})"
        r"/(?P<secret>[\w-]{20,}+)",
        _is_lone_key,
    ),
    Rule(
        "secret URL",
        r"hook\w{0,9}\W{1,6}http",
        r"(?i:hook)\w{0,9}\W{1,6}https?://\S{1,200}/(?P<secret>[\w-]{16,}+)",
        _is_lone_key,
    ),
    Rule(
        "secret URL",
        r"[?&]\w{1,12}=[\w-]{32}",
        r"[?&](?!\w*(?:id|state|nonce|cursor|page|after|list|hash|challenge)\b|utm_)\w{1,12}=(?P<secret>[\w-]{32,}+)",
        lambda value: _is_lone_key(value) and value != value.lower(),
    ),
    Rule(
        "secret URL",
        "%3d",
        r"(?i)(?:token|key|secret|password|signature|sig)%3D(?P<secret>(?:[\w.~-]|%2[BF]|%25|(?!)){8,}+)",
        is_made_up,
    ),
    Rule("secret URL", "/private-", r"://\S{1,200}?/private-(?P<secret>\w{20,}+)", _is_lone_key),
    Rule("secret URL", r"/bot\d", r"/bot(?P<secret>\d{6,12}:[\w-]{30,}+)", _is_token),
)
_COMMANDS = (
    _command(r"mysql\w{0,8}|mariadb[\w-]{0,8}|7z[ar]?|rar|unrar", "-p(?=\\S)"),
    _command("sshpass|mongo(?:sh|dump|restore|export|import)?|cqlsh|cypher-shell|twine|mysql", "-p ?", is_made_up),
    _command("(?:docker|podman|buildah|skopeo|oras|registry|az|oc|cf) (?:login|auth)", "-p[ =]"),
    _command("(?:redis|valkey|keydb)-cli", "-a "),
    _command(r"sqlcmd|bcp|isql|ipmitool|mosquitto_\w{3}|zip|unzip", "-P ?"),
    _command(r"ldap(?:search|add|modify|delete|passwd|whoami)|security add-\w{7,8}-password", "-w "),
    _command("snmp(?:walk|get|set|bulkwalk)", "-[cAX] ", is_made_up),
    Rule(
        "password on a command line",
        r" [-/]u[ :]",
        rf" (?:-[uU] |/u:){_SAME_COMMAND} (?:-[pPwW] |-pw |/p:)",
        lambda value: is_made_up(value) and not re.match(r"[\d.]+:", value),
    ),
    Rule("password on a command line", "sudo -s", rf"sudo -S {_SAME_COMMAND}<<< ?"),
    _command("useradd|usermod|signtool", "[-/]p "),
    _command("net user", rf"{_WORD} (?!/)", is_made_up),
    _command("kubectl|oc create", r"--from-literal[= ][\"']?[\w.-]{1,60}=", _is_lone_key),
    _command("ssh-keygen", "-[NP] "),
    _command("openssl", "pass:|-[kK] "),
    _command(
        "curl|https?(?= )|wget", rf"(?:-[a-zA-Z]{{0,4}}[uU]|-a|--(?:proxy-)?user|--auth)[ =]?{_user_and_password(':')}"
    ),
    _command("lftp", rf"-u {_user_and_password(',')}"),
    _command("smbclient|rpcclient", rf"(?:-U|--user)[ =]?{_user_and_password('%')}"),
    _command("net use", rf"/(?i:user):{_WORD} "),
    _command("htpasswd", rf"-\w{{0,4}}b\w{{0,4}} (?:-\w )?(?:{_WORD} ){{1,2}}(?=\S{{4,80}}+[ \t]*(?:[\n|>)]|\Z))"),
    _command("rabbitmqctl", rf"(?:add_user|change_password) {_WORD} "),
    _command("mc alias set|mc config host add", rf"http\S{{1,200}} {_WORD} "),
    _command("vault (?:login|operator unseal)|ConvertTo-SecureString|ngrok authtoken", "(?!-)", is_made_up),
    _command("nuget|dotnet nuget", "-k ", is_key),
    Rule(
        "password on a command line",
        "echo |printf ",
        rf"\b(?:echo(?: -n)?|printf(?: '?%s'?)?) (?=\S{{1,200}}+ ?\|{_SAME_COMMAND}"
        r"(?:-stdin|sudo -\w{0,3}S|chpasswd|secret (?:create|set)|--with-token|kinit)"
        rf"|\S{{1,200}}+ >>? ?\S{{0,80}}(?:pass|secret|token))(?:[\"']?\w{{1,32}}:)?",
    ),
    Rule(
        "password in a config line",
        "enable |password [057] |secret [0589] ",
        r"\b(?:secret|password) [05789] ",
        is_made_up,
    ),
    Rule("password in a config line", r"user \S{1,60} on ", r"(?i)\b(?:user|setuser) \S{1,60} on [^\n>]{0,60}>"),
    Rule("password in a config line", "requirepass|masterauth", r"\b(?:requirepass|masterauth) ", _is_argument),
    Rule("password in a config line", "isakmp|-key |key-s", r"\b(?:isakmp key|pre-shared-key|key-string) ", is_made_up),
    Rule("password in a config line", "community ", r"\b(?:snmp-server |r[ow])community ", is_made_up),
    Rule("password in a config line", "auth ", r"\bAUTH (?:[a-z]{1,30} )?", is_made_up),
)
_CODE = (
    Rule("password in SQL", "identified ", r"(?i)\bidentified (?:with \w{1,40} )?by (?:password )?(?=['\"])"),
    Rule(
        "password in SQL",
        "where ",
        r"(?i)\bset\s{1,20}\w{0,20}val\w{0,3} ?= ?(?='[^'\n]{4,200}'"
        r"\s{1,20}where [^;\n]{0,60}(?:passw|secret|token|key)\w{0,3}')",
    ),
    Rule("password in SQL", "identified by", r"(?i)\bidentified by ", is_made_up),
    Rule(
        "password in SQL",
        "password (?:'|for)",
        r"(?i)\b(?:(?:user|role) [^\n;]{1,100}? password |password for \S{1,80} ?= ?)(?=')",
    ),
    Rule(
        "password in a call",
        r"(?:login|log_in|sign_?in|auth|credential|connect|pdo|sequelize|bind|create_?(?:super)?user)"
        r"[\w.]{0,24}+ ?[=:]? ?[(\[]",
        r"(?i)(?:login\w{0,12}|log_in|sign_?in\w{0,24}|auth\w{0,12}|credentials?(?:\.\w{1,8})?|connect(?:ion)?"
        r"|new PDO|Sequelize|bind(?:_s)?|create_?(?:super)?user|authenticationtoken)"
        rf"(?: ?[=:] ?)?[(\[]\s{{0,40}}(?:{_ARGUMENT},\s{{0,40}}){{1,3}}"
        rf"{_QUOTED}(?=\S{{4,200}}?[\"'`](?:\.\w{{1,20}}\(\))?,?\s{{0,40}}[)\]]|\S{{6,200}}?[\"'`], ?[\"'\w{{])",
        is_made_up,
    ),
    Rule(
        "key in a call",
        r"jwt\.|hmac|fernet|secretkeyspec|cipher",
        rf"(?i)(?:jwt\.(?:sign|verify|encode|decode)\((?:\{{[^{{}}\n]{{0,200}}\}}|{_ARGUMENT}), ?"
        rf"|createHmac\({_ARGUMENT}, ?|(?:hmac\.new|hmac\d{{0,3}}|fernet|secretkeyspec)\(){_QUOTED}",
        is_made_up,
    ),
)
_FILES = (
    Rule(
        "password in .pgpass",
        r":(?:\d{4,5}|\*):",
        r"(?<=[\w*]):(?:\d{4,5}|\*):(?:[A-Za-z_][\w-]{0,62}+|\*):(?:[A-Za-z_][\w.@-]{0,62}+|\*):(?=[^\s:])",
    ),
    Rule(
        "password in a user list", r":\d{2,5} ", r"[\w\]]:\d{2,5} [\w.@-]{1,60}:(?=\S{6,80}+\r?(?:\n|\Z))", is_made_up
    ),
    Rule("password in Bundler's config", "bundle_", r"\bBUNDLE_\w{1,80}__\w{1,20}(?:: |=)[\"']?[\w.@-]{1,60}:(?!//)"),
    Rule("password in .netrc", r"login[ \t]", r"\blogin[ \t]{1,9}\S{1,80}+\s{1,20}password[ \t]{1,9}"),
    Rule(
        "password hash of an account",
        r":(?:\$(?:apr1|2[aby]|[156y])\$|\{s?sha\})",
        r"\w:(?P<secret>(?:\$(?:apr1|2[aby]|[156y])\$|\{S?SHA\})[\w./$=+]{16,}+)",
        _is_token,
    ),
    Rule(
        "password in text",
        r"login|log in|sign in|account|/pass",
        r"(?i)\b(?:login|(?:log|sign) ?in (?:to [^\n]{1,40}? )?(?:as|with)"
        r"|account|user(?:name)?/pass(?:word)?):? [\w@.-]{1,60}(?: / |/|:)",
        lambda value: is_made_up(value) and "/" not in value,
    ),
    Rule(
        "password in text",
        r"[ai]s (?:the|your|my|a|its) [ a-z]{0,20}(?:pass|secret|token|key)",
        r"(?<!\S)(?=\S{6,64}+ [ai]s (?:the|your|my|a|its) (?:[a-z]{1,12} )?(?:password|passphrase|token|API key))",
        lambda value: is_made_up(value) and (any(map(str.isdigit, value)) or is_passphrase(value)),
    ),
    Rule("password in a script", 'send "', r'\bsend "(?P<secret>[^\s"\\]{8,64}+)\\r"', is_made_up),
    Rule("password in a config line", "wifi:", r"WIFI:[^\n]{0,100}?\bP:(?P<secret>[^;\n]{8,63}+)"),
    Rule("password in a user list", '" "', r'(?m)^"[\w.-]{1,63}" "(?P<secret>[^\s"]{8,200}+)"\r?$', is_made_up),
    Rule("cookie", r"\t(?:true|false)\t", r"\t(?:TRUE|FALSE)\t\d{1,12}\t\S{1,80}\t(?P<secret>\S{14,}+)", is_key),
)
RULES = (*_TOKENS, *_ADDRESSES, *_COMMANDS, *_CODE, *_FILES)


def rule_spans(text: str) -> Iterator[Span]:
    lowered = lower_case(text)
    for rule in RULES:
        yield from rule.spans(text, lowered)
