# Asks Bundler for one version of a gem, from the project's own sources: resolve.rb find|lock NAME REQUIREMENT
# `find` prints a lockfile of that gem alone. `lock` moves Gemfile.lock to it, and leaves the Gemfile as it is.
require "fileutils"

action, name, requirement = ARGV
gemfile = "Gemfile.poly-#{Process.pid}"
begin
  File.write(gemfile, <<~GEMFILE)
    eval_gemfile "Gemfile"
    require #{File.join(__dir__, "overlay.rb").dump}
    Poly.replace(self, #{name.dump}, #{requirement.dump})
    #{"dependencies.select! { |one| one.name == #{name.dump} }" if action == "find"}
  GEMFILE
  FileUtils.cp("Gemfile.lock", "#{gemfile}.lock") if action == "lock"
  options = action == "find" ? ["--print"] : ["--conservative", "--update", name]
  system({"BUNDLE_GEMFILE" => gemfile, "BUNDLE_FROZEN" => "false"}, "bundle", "lock", *options) or exit 1
  if action == "lock"
    FileUtils.cp("#{gemfile}.lock", "Gemfile.lock")
    system({"BUNDLE_GEMFILE" => "Gemfile", "BUNDLE_FROZEN" => "false"}, "bundle", "lock") or exit 1
  end
ensure
  FileUtils.rm_f([gemfile, "#{gemfile}.lock"])
end
