from polyharness.base.patch import patch_lines

PATCH = b"""diff --git a b.sql a b.sql
--- a b.sql\t
+++ a b.sql\t
@@ -3,2 +5,2 @@ heading

--- a comment
\\ No newline at end of file
+++ counter
diff --git gone gone
--- gone
+++ /dev/null
@@ -1 +0,0 @@
-diff --git x x
"""


def test_lines_that_look_like_headers_belong_to_their_hunk():
    lines = [line for line in patch_lines(PATCH.splitlines(keepends=True)) if line.kind not in ("file", "other")]
    assert [(line.kind, line.path, line.old, line.new, line.length) for line in lines] == [
        ("hunk", b"a b.sql", 3, 5, 2),
        (" ", b"a b.sql", 3, 5, 0),
        ("-", b"a b.sql", 4, 6, 0),
        ("+", b"a b.sql", 5, 6, 0),
        ("hunk", b"gone", 1, 0, 0),
        ("-", b"gone", 1, 0, 0),
    ]
