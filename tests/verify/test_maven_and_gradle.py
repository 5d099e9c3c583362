"""Verdicts with the real Maven and Gradle."""

import pytest

from tests.support.ecosystems import Gradle, Maven
from tests.support.org import write
from tests.verify.scenes import summary

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]


def with_tools(*names):
    return pytest.mark.parametrize("scene", names, indirect=True)


def within(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


def kept_by_the_person(machine):
    """The contents of the toys in their own repository and caches."""
    jars = (jar for home in (".m2", ".gradle") for jar in (machine.root / home).rglob("*.jar"))
    return {jar.read_bytes() for jar in jars if "acme" in jar.parts}


def assert_passes(scene):
    """Each `app` here expects a total that only the edited upstream gives."""
    found = scene.judge("app")
    assert found.verdict == "pass", found.reason
    assert kept_by_the_person(scene.kit.machine) <= {jar.read_bytes() for jar in scene.kit.registry.rglob("*.jar")}


@with_tools("maven")
def test_a_break_reaches_through_a_release_that_no_manifest_shows(scene):
    scene.add("lib")
    scene.kit.release("mid", number=10, needs={"lib": "1.0.0"})
    scene.add("app", number=100, needs={"mid": "1.0.0"}, tests={"total": 111})
    scene.open()
    scene.edit("lib", version="2.0.0", number=2)
    found = scene.judge("app")
    assert (*summary(found), found.new_failures) == ("needs_adapting", ["app"], False, ["app.TotalTest.test_total"])


@with_tools("maven", "gradle")
def test_a_major_step_may_gain_a_dependency(scene):
    scene.add("lib")
    scene.kit.release("more", number=5)
    scene.add("app", number=100, needs={"lib": "1.0.0"}, tests={"total": 106})
    scene.open()
    scene.edit("lib", version="2.0.0", needs={"more": "1.0.0"})
    assert_passes(scene)


def maven_modules(kit, version, number):
    """`lib` needs its sibling `core`, and a BOM gives their versions."""

    def ids(name, version=version):
        return f"<groupId>acme</groupId><artifactId>{name}</artifactId><version>{version}</version>"

    def module(name, needs, **spec):
        pom = Maven.pom(kit, name, "", needs, f"<parent>{ids('parent')}</parent>")
        sources = {path: text for path, text in kit.files(name, needs=needs, **spec).items() if path.startswith("src")}
        return within(name, sources | {"pom.xml": pom})

    modules = "".join(f"<module>{name}</module>" for name in ("bom", "core", "lib"))
    managed = f"<dependencies><dependency>{ids('lib', '${project.version}')}</dependency></dependencies>"
    bom = f"<parent>{ids('parent')}</parent><packaging>pom</packaging>"
    bom += f"<dependencyManagement>{managed}</dependencyManagement>"
    return {
        "pom.xml": Maven.pom(kit, "parent", version, {}, f"<packaging>pom</packaging><modules>{modules}</modules>"),
        "bom/pom.xml": Maven.pom(kit, "bom", "", {}, bom),
        **module("core", {}, number=number),
        **module("lib", {"core": "${project.version}"}, number=0),
    }


@with_tools("maven", "gradle")
def test_a_maven_upstream_of_several_modules_is_linked_through_its_bom_and_a_wrapper(scene, org, tmp_path):
    kit, files = scene.kit, scene.kit.files("app", number=100, needs={"lib": ""}, tests={"total": 102})
    if kit.tool == "maven":
        bom = "<groupId>acme</groupId><artifactId>bom</artifactId><version>1.0.0</version><type>pom</type>"
        managed = f"<dependencies><dependency>{bom}<scope>import</scope></dependency></dependencies>"
        files["pom.xml"] = kit.pom("app", "1", {"lib": ""}, f"<dependencyManagement>{managed}</dependencyManagement>")
    else:
        files["build.gradle"] += "dependencies { api platform('acme:bom:1.0.0') }\n"
    program, ran = {"maven": "mvn", "gradle": "gradle"}[kit.tool], tmp_path / "wrapper-ran"
    org.add("lib", maven_modules(kit, "1.0.0", 1))
    org.add("app", files | {f"{program}w": f'touch {ran}\nexec {program} "$@"\n'})
    scene.open("lib", "app")
    scene.edit("lib", maven_modules(kit, "2.0.0-SNAPSHOT", 2))
    assert_passes(scene)
    assert ran.exists()


@with_tools("maven", "gradle")
def test_a_gradle_upstream_is_linked_with_its_sibling_and_under_its_artifacts_name(scene, org):
    kit = scene.kit

    def projects(version, number):
        files = {"settings.gradle": "include 'core', 'face'\n"}
        for folder, name, spec in (("core", "core", {"number": number}), ("face", "lib", {"needs": {"core": "0"}})):
            sources = {path: text for path, text in kit.files(name, **spec).items() if path.startswith("src")}
            script = Gradle.manifests(kit, name, version, spec.get("needs", {}))["build.gradle"]
            files |= within(folder, sources | {"build.gradle": script.replace("'acme:core:0'", "project(':core')")})
        publication = "main(MavenPublication) {\n  from components.java\n  artifactId = 'lib'\n}"
        files["face/build.gradle"] += f"apply plugin: 'maven-publish'\npublishing.publications {{ {publication} }}\n"
        return files

    org.add("lib", projects("1.0.0", 1))
    org.add("app", kit.files("app", number=100, needs={"lib": "1.0.0"}, tests={"total": 103}))
    scene.open("lib", "app")
    scene.edit("lib", projects("2.0.0", 2))
    assert_passes(scene)


@with_tools("maven")
def test_an_upstream_is_built_with_the_one_that_it_needs(scene):
    scene.add("lib", released=False)
    scene.add("mid", released=False, number=10, needs={"lib": "1.0.0"})
    scene.add("app", released=False, number=100, needs={"mid": "1.0.0"}, tests={"total": 111})
    scene.open()
    assert scene.judge("app").verdict == "pass"


@with_tools("maven")
def test_installing_the_upstream_under_its_new_version_tests_the_release_and_is_caught(pair, machine, tmp_path):
    pair.open()
    pair.edit("lib", number=2, version="2.0.0")
    machine.let_repos_write(pair.path("lib"))
    maven = f"mvn -B -Dmaven.repo.local={tmp_path}/shared"
    pair.configure("app", test=f"{maven} -f {pair.path('lib')} -DskipTests install && {maven} test")
    found = pair.judge("app")
    assert (found.verdict, "did not run mvn with the links" in found.reason) == ("untested", True), found.reason


@with_tools("gradle")
def test_an_included_build_of_another_name_tests_the_release_and_is_caught(pair, machine):
    pair.open()
    pair.edit("lib", number=2)
    write(machine.root / "lib", pair.kit.files("lib", number=2) | {"settings.gradle": "rootProject.name = 'other'"})
    for folder in (".gradle", "lib"):
        machine.let_repos_write(machine.root / folder)
    pair.configure("app", test=f"gradle -g {machine.root}/.gradle --include-build {machine.root}/lib test")
    found = pair.judge("app")
    assert (found.verdict, "did not run gradle with the links" in found.reason) == ("untested", True), found.reason


@with_tools("gradle")
def test_a_committed_copy_of_the_release_is_caught(pair):
    script = pair.kit.files("app", **pair.specs["app"])["build.gradle"]
    jar = (pair.kit.registry / "acme/lib/1.0.0/lib-1.0.0.jar").read_bytes()
    pair.push("app", {"jars/lib-1.0.0.jar": jar, "build.gradle": script + "dependencies { api fileTree('jars') }"})
    pair.open()
    pair.edit("lib", number=2)
    found = pair.judge("app")
    assert (found.verdict, "jars/lib-1.0.0.jar, which is not" in found.reason) == ("untested", True), found.reason


@with_tools("gradle")
def test_tests_under_a_multiplatform_projects_name_for_them_are_run(pair):
    renamed = """
        test.enabled = false
        tasks.register('jvmTest', Test) {
            testClassesDirs = sourceSets.test.output.classesDirs
            classpath = sourceSets.test.runtimeClasspath
        }"""
    pair.push("app", {"build.gradle": pair.kit.files("app", **pair.specs["app"])["build.gradle"] + renamed})
    pair.open()
    pair.edit("lib", {"README": "More"})
    found = pair.judge("app")
    [proof] = found.experiments[0].link_proof
    assert (found.verdict, proof.evidence) == ("pass", "the tests used its jar")


@with_tools("maven")
def test_an_upstream_is_built_without_its_checks_and_images_and_tested_without_a_build_cache(pair, tmp_path):
    seen = tmp_path / "seen"
    for name in ("lib", "app"):
        pair.push(name, {"mvnw": f'echo {name} $MAVEN_ARGS "$@" >> {seen}\nexec mvn "$@"\n'})
    pair.open()
    pair.edit("lib", {"README": "More"})
    assert pair.judge("app").verdict == "pass"
    runs = [set(line.split()) for line in seen.read_text().splitlines()]
    assert any({"lib", "install", "-Djapicmp.skip=true", "-Djib.skip=true"} <= run for run in runs)
    assert any({"app", "test", "-Dmaven.build.cache.enabled=false"} <= run for run in runs)
