# Makes a folder that Bundler can take for the gem in the current one: place.rb NAME FOLDER built|live VERSION LINKED
require "fileutils"
require "rubygems/ext"
require "rubygems/package"

name, folder, how, version, linked = ARGV
specs = Dir["*.gemspec"].filter_map { |file| Gem::Specification.load(File.expand_path(file)) }
spec = specs.find { |one| one.name == name } or abort "No gemspec here can be loaded and is that of #{name}."
FileUtils.mkdir_p(folder)
if how == "built" || spec.extensions.any?
  package = Gem::Package.build(spec, true, false, File.join(folder, "built.gem"))
  Gem::Package.new(package).extract_files(folder)
else
  Dir.children(".").each { |entry| File.symlink(File.expand_path(entry), File.join(folder, entry)) }
end
FileUtils.rm_f(Dir.glob("*.gemspec", base: folder).map { |file| File.join(folder, file) })

# Bundler compiles nothing for a gem in a folder, and Ruby may have the release's library to load in its place.
if spec.extensions.any?
  compiled = spec.dup
  compiled.full_gem_path = folder
  compiled.extension_dir = File.join(folder, spec.raw_require_paths.first)
  Gem::Ext::Builder.new(compiled).build_extensions
  spec.extensions = []
end

spec.version = version unless version.empty?
spec.dependencies.map! { |one| linked.split(",").include?(one.name) ? Gem::Dependency.new(one.name, one.type) : one }
File.write(File.join(folder, "#{name}.gemspec"), spec.to_ruby)
