import pytest

from polyharness_graph import Graph, MemoryTree
from tests.graph.trees import consumed, faults, graph_of, ties


def coordinates(name, version=None, **more):
    tags = {"groupId": "acme", "artifactId": name, "version": version, **more}
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags.items() if value)


def dependencies(*entries):
    return (
        f"<dependencies>\n{''.join(f'<dependency>{entry}</dependency>{chr(10)}' for entry in entries)}</dependencies>"
    )


def managing(*entries):
    return f"<dependencyManagement>{dependencies(*entries)}</dependencyManagement>"


def pom(*parts):
    return {"pom.xml": '<project xmlns="urn:pom">\n' + "\n".join(parts) + "\n</project>"}


PARENT = pom(
    coordinates("parent", "7"),
    "<properties><log.version>2.0</log.version></properties>",
    managing(coordinates("log", "${log.version}"), coordinates("bom", "3", type="pom", scope="import")),
    dependencies(coordinates("junit", "4.13", scope="test")),
)
BOM = pom(coordinates("bom", "3"), managing(coordinates("json", "${project.version}.1"), coordinates("log", "0.1")))
APP = pom(
    f"<parent>{coordinates('parent', '7')}</parent>",
    "<artifactId>app</artifactId><name>J&oslash;rn's app</name>",
    "<properties><log.version>2.17</log.version></properties>",
    dependencies(coordinates("log"), coordinates("json", scope="provided")),
)


def test_a_parent_and_a_bom_in_other_repos_set_the_versions():
    graph = graph_of(parent=PARENT, bom=BOM, app=APP)
    assert [(row.package, row.range, row.scope, row.line) for row in graph.consumes if row.repo == "app"] == [
        ("acme:parent", "7", "build", 2),
        ("acme:log", "2.17", "runtime", 6),
        ("acme:json", "3.1", "build", 7),
        ("acme:junit", "4.13", "dev", 2),
    ]
    assert ties(graph) == {("app", "parent"), ("parent", "bom")}
    assert faults(graph) == []


def test_versions_from_a_parent_that_is_missing_or_has_moved_on_are_not_passed_off_as_known():
    alone = graph_of(app=APP)
    assert [user.verdict for user in alone.affected("acme:log:2.17").direct] == ["unknown"]
    assert faults(alone) == [("pom.xml", 6, "some versions are left to POMs that are not indexed: parent")]

    moved_on = graph_of(parent={"pom.xml": PARENT["pom.xml"].replace(">7<", ">8<")}, bom=BOM, app=APP)
    assert faults(moved_on) == [("pom.xml", 6, "acme:parent is indexed at 8, not 7, so versions may differ")]


def test_parents_boms_and_properties_that_go_in_circles_come_to_an_end():
    def looping(name, other):
        return pom(
            f"<parent>{coordinates(other, '1')}</parent>{coordinates(name, '1')}",
            "<properties><a>${b}${b}</a><b>${a}${a}</b></properties>",
            managing(coordinates(other, "1", scope="import")),
            dependencies(coordinates("log", "${a}")),
        )

    assert consumed(graph_of(a=looping("a", "b"), b=looping("b", "a")), "range")["acme:log"] is None


def test_gradle_reads_what_a_script_spells_out():
    script = """
        plugins { id "java" version "9" }
        def grpcVersion = "1.60.0"
        dependencies {
            // implementation "acme:gone:1"
            implementation "acme:stub:${grpcVersion}",
                'acme:log:2.+'
            testImplementation group: 'acme', name: 'junit', version: '4.13'
            compileOnly("acme:lombok:$lombokVersion") { exclude group: "other" }
            api(platform("acme:bom:3"))
            api("acme:odd:${compute()}")
        }
    """
    graph = graph_of(
        app={
            "build.gradle": script,
            "settings.gradle": "rootProject.name = 'shop'",
            "gradle.properties": "group=acme\nversion=1.0\nlombokVersion = 1.18",
            "gradle.lockfile": "acme:log:2.17=runtimeClasspath",
        }
    )
    assert [(row.package, row.version) for row in graph.produces] == [("acme:shop", "1.0")]
    assert consumed(graph, "range", "scope", "line", "locked") == {
        "acme:stub": ("1.60.0", "runtime", 5, ()),
        "acme:log": ("2.+", "runtime", 6, ("2.17",)),
        "acme:junit": ("4.13", "dev", 7, ()),
        "acme:lombok": ("1.18", "build", 8, ()),
        "acme:bom": ("3", "build", 9, ()),
        "acme:odd": (None, "runtime", 10, ()),
    }
    assert [fault[1] for fault in faults(graph)] == [10]


def test_a_gradle_catalog_entry_is_placed_where_it_is_used():
    catalog = """
        [versions]
        jdk = "21"
        okio = "3.9.0"
        [libraries]
        okio-core = { module = "acme:okio", version.ref = "okio" }
        junit = "acme:junit:4.13"
        spare = { group = "acme", name = "spare", version = { strictly = "[1,2)" } }
        [bundles]
        testing = ["junit"]
    """
    script = "dependencies {\n  api(libs.okio.core)\n  testImplementation(libs.bundles.testing)\n}"
    graph = graph_of(app={"gradle/libs.versions.toml": catalog, "core/build.gradle.kts": script})
    assert consumed(graph, "range", "scope", "manifest", "line") == {
        "acme:okio": ("3.9.0", "runtime", "core/build.gradle.kts", 2),
        "acme:junit": ("4.13", "dev", "core/build.gradle.kts", 3),
        "acme:spare": ("[1,2)", "runtime", "gradle/libs.versions.toml", 7),
    }


def test_gradle_configurations_of_any_name_are_read_and_computed_dependencies_are_problems():
    script = """dependencies {
        shadow "acme:shaded:1.0"
        "errorprone"("acme:checks:2.0") { exclude("acme:unwanted") }
        add("smokeTest", "acme:probe:3.0")
        implementation(project(":core"))
        implementation(Deps.okio)
        if (legacy) { api deps.guava }
    }
    tasks.register("run") { args("host:port") }
    """
    graph = Graph.of({"app": MemoryTree({"build.gradle": script})})
    assert [(row.package, row.range, row.scope, row.line) for row in graph.consumes] == [
        ("acme:shaded", "1.0", "runtime", 2),
        ("acme:checks", "2.0", "runtime", 3),
        ("acme:probe", "3.0", "dev", 4),
    ]
    assert [(problem.line, problem.reason) for problem in graph.problems] == [
        (6, "this dependency and 1 more are computed, and Gradle is never run")
    ]


def test_a_gradle_project_has_the_name_that_its_settings_give_it():
    files = {
        "settings.gradle.kts": 'rootProject.name = "parent"\nproject(":web:old").name = "server"\n',
        "gradle/libs.versions.toml": '[libraries]\njunit = "org.junit:junit:5"\n',
        "build.gradle.kts": 'group = "com.acme"\n',
        "web/old/build.gradle.kts": "dependencies { testImplementation(rootProject.libs.junit) }",
    }
    graph = Graph.of({"app": MemoryTree(files)})
    assert [row.package for row in graph.produces] == ["com.acme:parent", "com.acme:server"]
    assert [(row.package, row.scope) for row in graph.consumes] == [("org.junit:junit", "dev")]


def test_a_gradle_variable_is_found_by_its_whole_name():
    script = """
        object Http {
          const val version = "4.1.0"
        }
        object Log {
          const val version = "1.2.0"
        }
        val typed: String = "3.0"
        val lent by extra("5.0")
        extra.set("a.b", "6.0")
        systemProperty("version", "0")
        dependencies {
          implementation("acme:log:${Log.version}")
          implementation("acme:dotted:${property("dotted.version")}")
          implementation("acme:typed:$typed")
          implementation("acme:lent:${rootProject.extra["lent"]}")
          implementation("acme:keyed:${project.findProperty("a.b") as String}")
          implementation("acme:listed:${libs.versions.my.kit.get()}")
          implementation("acme:unset:${Other.version}")
        }
    """
    graph = graph_of(
        app={
            "build.gradle.kts": script,
            "gradle.properties": "group=acme\nversion=7.0.0\ndotted.version=2.0",
            "gradle/libs.versions.toml": '[versions]\nmy-kit = "8.0"',
        }
    )
    assert list(consumed(graph, "range").values()) == ["1.2.0", "2.0", "3.0", "5.0", "6.0", "8.0", None]
    assert [row.version for row in graph.produces] == ["7.0.0"]
    assert [line for _, line, _ in faults(graph)] == [18]


def test_what_a_pom_manages_only_for_others_needs_a_bump_there_and_sets_no_order_in_a_cycle():
    log = pom(f"<parent>{coordinates('bom', '1')}</parent>", coordinates("log", "2.0"))
    graph = graph_of(bom=pom(coordinates("bom", "1"), managing(coordinates("log", "1.2"))), log=log)
    assert [(user.repo, user.verdict) for user in graph.affected("acme:log:2.0").direct] == [("bom", "excludes")]
    assert graph.waves(["bom", "log"]) == [["bom"], ["log"]]


def test_a_plug_in_takes_its_managed_version():
    def plugins(*entries):
        return f"<plugins>{''.join(f'<plugin>{entry}</plugin>' for entry in entries)}</plugins>"

    managed = f"<pluginManagement>{plugins(coordinates('lint', '1.2'))}</pluginManagement>"
    build = f"<build>{managed}{plugins(coordinates('lint'), coordinates('bound-by-default'))}</build>"
    graph = graph_of(app=pom(coordinates("app", "1"), build))
    assert consumed(graph, "range", "scope") == {"acme:lint": ("1.2", "build")}


def test_maven_config_sets_the_revision():
    def module(name, *more):
        return pom(f"<parent>{coordinates('root', '${revision}')}</parent>{coordinates(name)}", *more)["pom.xml"]

    files = pom(coordinates("root", "${revision}")) | {
        ".mvn/maven.config": "-Drevision=2.3.0 -Dsigning.key=private",
        "api/pom.xml": module("api"),
        "app/pom.xml": module("app", dependencies(coordinates("api", "${project.version}"))),
    }
    graph = graph_of(app=files)
    assert consumed(graph, "range")["acme:api"] == "2.3.0"
    assert ({row.version for row in graph.produces}, faults(graph)) == ({"2.3.0"}, [])
    assert "private" not in repr(graph.index.collected("maven"))


def plugin(id):
    return f"{id}:{id}.gradle.plugin"


def rows_of(files):
    graph = Graph.of({"app": MemoryTree(files)})
    return graph, {(row.manifest, row.line, row.package, row.range, row.scope) for row in graph.consumes}


def test_a_gradle_plug_in_is_its_marker_wherever_its_version_stands():
    script = """plugins {
        `java-library`
        id("com.acme.managed")
        alias(libs.plugins.lint)
        kotlin("jvm") version "2.1.0"
        id("com.acme.spare").version("4").apply(false)
    }
    dependencies {
        implementation(kotlin("reflect"))
        testImplementation(kotlin("test", "2.0.0"))
    }"""
    graph, rows = rows_of(
        {
            "settings.gradle": "pluginManagement {\n plugins { id 'com.acme.managed' version managedVersion }\n}",
            "gradle.properties": "managedVersion=1.5",
            "gradle/libs.versions.toml": '[versions]\nlint = "3"\n[plugins]\n'
            'lint = { id = "com.acme.lint", version.ref = "lint" }\nidle = "com.acme.idle:9"',
            "build.gradle.kts": script,
        }
    )
    assert rows == {
        ("settings.gradle", 2, plugin("com.acme.managed"), "1.5", "build"),
        ("build.gradle.kts", 3, plugin("com.acme.managed"), "1.5", "build"),
        ("build.gradle.kts", 4, plugin("com.acme.lint"), "3", "build"),
        ("build.gradle.kts", 5, plugin("org.jetbrains.kotlin.jvm"), "2.1.0", "build"),
        ("build.gradle.kts", 6, plugin("com.acme.spare"), "4", "build"),
        ("build.gradle.kts", 9, "org.jetbrains.kotlin:kotlin-reflect", "2.1.0", "runtime"),
        ("build.gradle.kts", 10, "org.jetbrains.kotlin:kotlin-test", "2.0.0", "dev"),
        ("gradle/libs.versions.toml", 5, plugin("com.acme.idle"), "9", "build"),
    }
    assert faults(graph) == []


def test_a_convention_plug_ins_dependencies_count_for_the_projects_that_apply_it():
    logic = """plugins { `kotlin-dsl` }
    dependencies { implementation("acme:tool:1") }
    gradlePlugin { plugins { register("web") {
        id = "acme.web"
        implementationClass = "acme.WebPlugin"
    } } }"""
    web = 'pluginManager.apply("acme.base")\ndependencies { add("api", libs.findLibrary("my-http").get()) }'
    graph, rows = rows_of(
        {
            "settings.gradle.kts": 'pluginManagement { includeBuild("gradle/plugins") }',
            "gradle/libs.versions.toml": '[libraries]\nmy-http = "acme:http:3"',
            "gradle/plugins/build.gradle.kts": logic,
            "gradle/plugins/src/main/kotlin/base.gradle.kts": 'package acme\ndependencies { testApi("acme:check:2") }',
            "gradle/plugins/src/main/kotlin/acme/WebPlugin.kt": web,
            "core/build.gradle": "\nplugins { id 'acme.base' }",
            "site/build.gradle": "\n\napply plugin: 'acme.web'",
            "idle/build.gradle": "plugins { id 'acme.web' apply false }",
        }
    )
    assert rows == {
        ("gradle/plugins/build.gradle.kts", 2, "acme:tool", "1", "build"),
        ("core/build.gradle", 2, "acme:check", "2", "dev"),
        ("site/build.gradle", 3, "acme:http", "3", "runtime"),
        ("site/build.gradle", 3, "acme:check", "2", "dev"),
    }
    assert ({row.private for row in graph.produces}, faults(graph)) == ({True}, [])


def test_a_repo_that_applies_another_repos_plug_in_uses_that_repo():
    graph = graph_of(
        tools={"build.gradle": "version = '2'", "src/main/groovy/com.acme.style.gradle": ""},
        app={"build.gradle": "plugins { id 'com.acme.style' version '1' }"},
    )
    assert [(row.package, row.version) for row in graph.produces] == [(plugin("com.acme.style"), "2")]
    assert [user.repo for user in graph.affected("com.acme.style").direct] == ["app"]
    assert graph.waves(["app", "tools"]) == [["tools"], ["app"]]


@pytest.mark.parametrize(
    "script",
    [
        "plugins {\n id(Plugins.lint) }",
        "plugins {\n id('com.acme.lint') version newest('lint') }",
        "plugins {\n id('com.acme.lint') version '1.' + minor }",
        "dependencies {\n api(kotlin(module)) }",
        "gradlePlugin { plugins { lint {\n id = computed } } }",
        "gradlePlugin { plugins { lint { id = 'a.lint'; implementationClass = 'Lost' } } }\napply plugin: 'a.lint'",
    ],
)
def test_what_is_computed_about_a_plug_in_is_a_problem(script):
    assert [problem.line for problem in rows_of({"build.gradle": script})[0].problems] == [2]


def test_a_catalog_may_give_an_artifact_for_a_plug_ins_id():
    catalog = '[libraries]\nhttp = "acme:http:3"\n[plugins]\nlint = { id = "acme:lint-plugin", version = "2" }'
    graph, rows = rows_of({"gradle/libs.versions.toml": catalog, "build.gradle": "dependencies { api libs.http }"})
    assert ({row[2:4] for row in rows}, faults(graph)) == ({("acme:http", "3"), ("acme:lint-plugin", "2")}, [])


@pytest.mark.parametrize(
    "opening",
    [
        "val jvmTest by getting { dependencies {",
        "sourceSets { commonTest.dependencies {",
        'named("iosTest") { dependencies {',
        "suites { slow(JvmTestSuite) { other { }\ndependencies {",
    ],
)
def test_what_a_source_set_of_tests_needs_is_for_development(opening):
    closing = "}" * (opening.count("{") - opening.count("}"))
    script = f'{opening}\n implementation("acme:check:1")\n{closing}\ndependencies {{ implementation("acme:http:1") }}'
    assert {row[2::2] for row in rows_of({"build.gradle.kts": script})[1]} == {
        ("acme:check", "dev"),
        ("acme:http", "runtime"),
    }


def test_a_text_of_several_lines_in_a_script_is_not_code():
    script = (
        'group = "acme"\nfile.writeText("""\n  version: \'other\',\n  api("acme:ghost:1")\n""")\napi("acme:http:1")'
    )
    graph, rows = rows_of({"build.gradle.kts": script, "gradle.properties": "version=2"})
    assert ([row.version for row in graph.produces], {row[1:3] for row in rows}) == (["2"], {(6, "acme:http")})
