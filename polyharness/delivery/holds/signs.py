"""What tests, their runners and CI look like, in every language. A doubt counts against the fix."""

import re


def _names(*patterns: str) -> re.Pattern[str]:
    """For the whole last part of a path."""
    return re.compile(rf"(^|/)({'|'.join(patterns)})$", re.IGNORECASE)


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.MULTILINE)


CI = _names(
    r"\.(github|gitea|forgejo)/(?!(issue|pull_request)_template|[^/]*\.md$).*",
    r"(\.?ci|\.(gitlab|circleci|buildkite|woodpecker|teamcity|tekton|semaphore|harness|builds|azure-?pipelines))/.*",
    r"([\w.-]*gitlab-ci|\.travis|\.drone|\.woodpecker|\.cirrus|\.?appveyor|\.?codecov|\.?mergify|\.?zuul)\.ya?ml",
    r"((azure|bitbucket)-pipelines|cloudbuild|buildspec|bitrise|codemagic|codefresh)[\w.-]*\.ya?ml",
    r"[\w.-]*Jenkinsfile[\w.-]*|CODEOWNERS|\.drone\.\w+|\.pre-commit-config\.yaml|sonar-project\.properties",
    r"action\.ya?ml",
)
RUNNER_SETTINGS = _names(
    r"\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|conftest\.py|\.coveragerc|(nose2|unittest)\.cfg|tasks\.py",
    r"(jest|vitest|vite|playwright|cypress|karma|wdio|ava|web-test-runner)[\w.-]*\.(conf|config|workspace|setup)[\w.-]*",
    r"\.(mocharc|nycrc|c8rc|taprc)[\w.]*|mocha\.opts|jasmine[\w.-]*\.json|bunfig\.toml|(turbo|nx|lerna)\.json",
    r"(gulp|grunt)file\.\w+|nextest\.toml|\.cargo/config(\.toml)?|\.mvn/[^/]*\.config|junit-platform\.properties",
    r"testng[\w.-]*\.xml|[^/]*\.(runsettings|xctestplan|xcscheme|slnf)|xunit\.runner\.json|dart_test\.yaml",
    r"\.rspec[\w-]*|\.simplecov|(spec|rails|test)_helper\.(rb|exs)|cucumber\.\w+|phpunit[\w.-]*\.xml(\.dist)?",
    r"(codeception|behat)[\w.-]*\.ya?ml(\.dist)?|Pest\.php|\.bazelrc|(site|user)customize\.py",
    r"(GNU)?makefile(\.\w+)?|[^/]*\.(mk|rake)|\.?justfile|Taskfile[\w.]*|Rakefile|magefile\.go|Earthfile",
)
"""Files that do little else than decide what is run."""

TABLES = _names(r"(package|composer|deno|project|angular)\.json", r"(pyproject|Cargo|hatch|\.?mise)\.toml|Pipfile")
BUILD_FILES = _names(
    r"pom\.xml|[^/]*\.gradle(\.kts)?|gradle\.properties|[^/]*\.(sbt|(cs|fs|vb)proj|props|targets|slnx?)|build\.xml",
    r"setup\.(cfg|py)|go\.work|pnpm-workspace\.yaml|\.npmrc|mix\.exs|Package\.swift|CMakeLists\.txt|BUILD(\.bazel)?",
    r"meson\.build|Dockerfile[\w.-]*",
)
"""Both kinds say what is tested among much else. The first can be read by key, and the second only by line."""
ABOUT_TESTS = re.compile(
    r"test|spec(?!if)|skip|exclu|ignore|(?<!de)script|task|alias|check|cover|jest|mocha|\b(ava|tap|nyc|c8|tox|nox|poe|envs)\b"
    r"|addopts|deselect|marker|surefire|failsafe|workspaces|members|<modules?>|^\W*(include\b|use\b|Project\()|Remove="
    r"|enabled|onlyIf|filter|harness|features\.default|^\s*(- ['\"]?[!\w]|\./)",
    re.IGNORECASE,
)
DEPENDENCY_KEY = re.compile(
    r"(?i)(^|\.)([\w-]*(dependenc[\w-]*|packages)|requires?(-dev)?|overrides|resolutions|patch|sources)(\.|$)"
)
DEPENDENCY_LINE = re.compile(
    r"^\s*(\w*(Implementation|Api|CompileOnly|RuntimeOnly)\b|<(PackageReference|PackageVersion|scope)\b|\{:\w+, \")"
)

TEST_FILE = re.compile(
    r"(^|[/._-])((?i:_*(unit|integration)?(tests?|specs?|testing|e2e|testdata|snapshots|cypress)_*))([/._-]|$)"
    r"|[a-z\d](Tests?|Specs?|IT|TestCase|Suite|Cest)([/.]|$)|(^|/)Test[A-Z]|\.(feature|snap|bats|phpt|t|cy\.\w+)$"
)
LOCKS = _names(r"[^/]*\.(lock|lockb|sum)|[^/]*[-.]lock\.\w+|[\w.-]*requirements[\w./-]*\.(txt|in)")
PROSE = _names(r"[^/]*\.(md|markdown|adoc)")
TEST_CASE_IN_PROSE = re.compile(r"(?i)^(?!docs?/)(.*/)?_*(tests?|specs?|testdata|snapshots)_*/(?!(.*/)?readme[^/]*$)")
SHELL_SCRIPT = _names(r"[^/]*\.(sh|bash|zsh|bat|cmd|ps1)|(?-i:[^A-Z/.])[^/.]*")
"""A name with no extension may be one, unless it is capitalised as data and manifests are."""

TEST_NAME = _any(
    r"\b(?:def|func|function|fn|fun|void|sub)\s+(?:\(\w+ [^)\n]*\)\s*)?((?:[tT]est|Fuzz|Example)\w*)",
    r"(?:@Test\b|#\[(?:\w+::)*test\]|\[(?:Fact|Test|TestMethod)\])[^{};]{0,200}?\b(?:void|fun|fn|Task)\s+(\w+)",
    r"^\s*class\s+(Test\w*|\w+Tests?)\b",
    r"(?<![\w.])(?:it|test|specify|scenario|describe|context|testWidgets|t\.Run|t\.test|Deno\.test)(?:\.\w+)*"
    r"[ (]\s*['\"`]([^\n]*?)['\"`]",
    r"^\s*Scenario(?: Outline)?:\s*(.+)",
)
TEST_MARK = _any(
    r"#\[(\w+::)*(test|rstest|test_case)\b|#\[cfg\(test\)\]|@(Parameterized|Repeated)?Test\b|@test\b|#\[Test\b",
    r"\[(Fact|Theory|Test|TestMethod|TestCase|DataTestMethod|InlineData|DataRow)\b|^\s*>>> ",
)
"""These make a test in any file."""
ASSERTION = re.compile(
    r"(?i:assert|\bexpect|\bshould|\bverify|\bmust_|\brefute)|\braises\b|\b(t|require)\.\w+\(|\.(to|not_to)\b|\bthrow\b"
)
SKIP_ANYWHERE = _any(
    r"#\[(cfg_attr\(.*)?(ignore|should_panic)\b|#\[cfg\((any\(\)|false|(all|any)\(.*\btest\b)|```.*\b(ignore|no_run)\b",
    r"doctest: *\+SKIP|\b(pytest|unittest)\.(mark\.)?(skip|xfail|importorskip|expectedFailure)|__test__\s*=",
    r"@(Disabled|Ignore)\b|\b(it|test|describe)\.(skip|only|todo|fails|failing)\b",
)
SKIP_IN_TESTS = _any(
    r"(?i:skip|xfail|\bignore(d|if|rest|test)?\b|disabled|\bpending|\btodo\b|fixme|inconclusive|incomplete|\bassum(e|ing|ption)|flaky)",
    r"[.:>]only\b|\bonly\s*:|\b[xf](it|test|describe|context|specify|example|scenario)\b|\b[XFP](It|Describe|Context)\b",
    r"\bfocus\b(?!\()|\.(fails|failing|runIf)\b|\bsolo\b|\bomit\b|expectedFailure|ExpectFailure|withKnownIssue|Explicit",
    r"@Enabled|enabled\s*=\s*false|@(Tag|Category|tag|moduletag|group|requires|wip|TestOn)\b|\[(Trait|(Test)?Category)\b",
    r"#\[(cfg|Group|Requires)|^#if\b|go:build|\+build\b|\bmark\.(?!parametrize)|pytestmark|doesNotPerformAssertions",
)
WAY_OUT = re.compile(
    r"\b(return|[eE]xit|_exit|except|catch|rescue|suppress|recover)\b|\bif\W+(false|False|0)\b|\bor True\b|\|\| *true"
)
"""What lets a test end, or go on, without having checked anything."""
ENDS_THE_RUN = _any(
    r"\b((process|sys|System|Deno|pytest)\.exit|os\.(Exit|_exit)|process::exit|Environment\.Exit|SystemExit)\(\s*0?\s*\)",
    r"^\s*(exit!?|die)(\(0?\)| 0)?;?\s*$",
)
"""With success, in whichever file the tests load."""
PICKS_THE_TESTS = re.compile(r"\bfunc TestMain\(|\bdef (load_tests|pytest_\w+)\(|\bpytest_plugins\b")
CONDITION = re.compile(r"\b(if|unless)\b")
COMMENT = re.compile(
    r"(?<![\w*'\"/.])/\*.*?\*/|^=begin.*?^=end|^[ \t]*(?:\"{3}.*?\"{3}|'{3}.*?'{3})"
    r"|(?:^|(?<=\s))(?://(?!go:build| ?\+build)|#(?![\[{]|if\b|expect))[^\n]*",
    re.MULTILINE | re.DOTALL,
)
STRING = re.compile(r""""(?:\\.|[^"\\\n])*"|(?<![&<])'(?:\\.|[^'\\\n])*'|`[^`\n]*`""")
SENTENCE = re.compile(r".[\w,.:/'-]+( [^\s{};]+)+ ?.")
"""A string that is a title or a message, in which "skip" and "return" are only words."""
IMPORT = re.compile(
    r"(?!.*((?i:test|spec)|\*))(import [\w{]|from \S+ import |use |using [\w.]+;"
    r"|(const|let|var) .*= require\([^()]*\);?$)"
)
"""Of names alone. Any other may be what loads some tests."""
