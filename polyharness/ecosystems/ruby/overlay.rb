# For a Gemfile of poly's that has read the project's own.
# It requires nothing: that would activate Ruby's own version of a gem, and the bundle may have another.

module Poly
  # Take each gem from its folder, in the groups and with the requires that the project gave it.
  def self.link(gemfile, folders)
    folders.each { |name, folder| replace(gemfile, name, path: folder) }
  end

  def self.replace(gemfile, name, *requirements, **options)
    old = gemfile.dependencies.select { |one| one.name == name }
    gemfile.dependencies.reject! { |one| one.name == name }
    options[:groups] = old.flat_map(&:groups).uniq if old.any?
    options[:require] = old.empty? ? false : old.first.autorequire if old.empty? || old.first.autorequire
    source = old.first&.source
    options[:source] = source.remotes.first.to_s if !options[:path] && source.respond_to?(:remotes) && source.remotes.any?
    gemfile.gem(name, *requirements, options)
  end
end
