# Each Ruby process of a test run notes where its gems came from.
report = ENV["POLY_LOADED_GEMS"]
at_exit { File.write(report, Gem.loaded_specs.map { |name, spec| "#{name}\t#{spec.full_gem_path}\n" }.join, mode: "a") }
