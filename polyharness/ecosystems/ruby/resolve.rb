# Asks Bundler for one version of a gem, from the project's own sources: resolve.rb find|lock NAME REQUIREMENT
# `find` prints a lockfile of that gem alone. `lock` moves the lockfile to it, and leaves the Gemfile as it is.
require "fileutils"

action, name, requirement = ARGV
manifest, lockfile = File.file?("gems.rb") ? %w[gems.rb gems.locked] : %w[Gemfile Gemfile.lock]
gemfile = "Gemfile.poly-#{Process.pid}"
begin
  File.write(gemfile, <<~GEMFILE)
    eval_gemfile #{manifest.dump}
    require #{File.join(__dir__, "overlay.rb").dump}
    Poly.replace(self, #{name.dump}, #{requirement.dump})
    #{"dependencies.select! { |one| one.name == #{name.dump} }" if action == "find"}
  GEMFILE
  FileUtils.cp(lockfile, "#{gemfile}.lock") if action == "lock"
  options = action == "find" ? ["--print"] : ["--conservative", "--update", name]
  system({"BUNDLE_GEMFILE" => gemfile, "BUNDLE_FROZEN" => "false"}, "bundle", "lock", *options) or exit 1
  if action == "lock"
    FileUtils.cp("#{gemfile}.lock", lockfile)
    system({"BUNDLE_GEMFILE" => manifest, "BUNDLE_FROZEN" => "false"}, "bundle", "lock") or exit 1
  end
ensure
  FileUtils.rm_f([gemfile, "#{gemfile}.lock"])
end
