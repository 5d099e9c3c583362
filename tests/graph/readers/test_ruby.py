from tests.graph.trees import consumed, faults, graph_of, ties

LOCKFILE = """
    PATH
      remote: engines/admin
      specs:
        admin (0.1.0)

    GEM
      remote: https://gems.example/
      specs:
        nokogiri (1.16.0-arm64-darwin)
        nokogiri (1.16.0-x86_64-linux)
          racc (~> 1.4)
        racc (1.7.3)
        rack (2.2.8)

    BUNDLED WITH
       2.5.3
"""
GEMFILE = """
    version = ENV["RACK"] || "2.2"
    version = { github: "acme/rack" } if version == "head"
    gem "rack", "~> #{version}", ">= 2.2.6"
    gem 'nokogiri', :require => false
    gem "admin", path: "engines/admin"
    gem "ui", git: "https://git.example/acme/ui.git", tag: "v1"
    group :development, :test do
      %w[
        rspec
        pry
      ].each { |name| gem name }
    end
    gem "pg", ENV.fetch("PG", "1.5"), group: :production if RUBY_PLATFORM != "java"
    eval_gemfile "more.rb"
    gem "odd", latest_of("odd")
    plugins.each { |plugin| gem plugin }
"""


def test_a_gemfile_is_read_as_far_as_it_is_spelled_out():
    graph = graph_of(app={"Gemfile": GEMFILE, "Gemfile.lock": LOCKFILE, "more.rb": "gem 'extra'"})
    assert consumed(graph, "range", "scope", "locked", "origin", "line") == {
        "rack": ("~> 2.2, >= 2.2.6", "runtime", ("2.2.8",), "registry", 3),
        "nokogiri": ("", "runtime", ("1.16.0",), "registry", 4),
        "admin": ("", "runtime", (), "path", 5),
        "ui": ("", "runtime", (), "git", 6),
        "rspec": ("", "dev", (), "registry", 9),
        "pry": ("", "dev", (), "registry", 10),
        "pg": ("1.5", "runtime", (), "registry", 13),
        "extra": ("", "runtime", (), "registry", 1),
        "odd": (None, "runtime", (), "registry", 15),
    }
    assert [line for _, line, reason in faults(graph) if "computed" in reason] == [15, 16]
    assert [user.locked for user in graph.affected("racc").indirect] == [("1.7.3",)]
    assert [(one.verdict, one.in_use) for one in graph.affected("rack@<2.2.9").direct] == [("admits", True)]


def test_a_gemspec_takes_its_version_from_its_sources_and_its_gemfile_is_for_development():
    gemspec = """
        Gem::Specification.new do |spec|
          spec.name = "web-kit".freeze
          spec.version = Web::Kit::VERSION
          spec.add_runtime_dependency(%q<core>, ["= #{spec.version}"])
          spec.add_development_dependency "rake"
        end
    """
    kit = {"web-kit.gemspec": gemspec, "lib/web/kit/version.rb": "VERSION = '2.1.0.rc1'", "Gemfile": "gem 'pry'"}
    core = {"core.gemspec": 'Gem::Specification.new "core", File.read("VERSION").strip', "VERSION": "2.0.0\n"}
    graph = graph_of(kit=kit, core=core)
    assert {(one.package, one.version) for one in graph.produces} == {("web-kit", "2.1.0.rc1"), ("core", "2.0.0")}
    expected = {"core": ("= 2.1.0.rc1", "runtime"), "rake": ("", "dev"), "pry": ("", "dev")}
    assert (consumed(graph, "range", "scope"), ties(graph)) == (expected, {("kit", "core")})


def test_loops_in_loops_are_refused_quickly():
    gemfile = "all = %w[a b c d e f g h i j]\n" + "all.each { |x| " * 9 + "gem x" + " }" * 9
    assert [reason for _, _, reason in faults(graph_of(app={"Gemfile": gemfile}))] == ["its loops repeat too often"]
