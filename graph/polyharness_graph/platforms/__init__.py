"""Dependencies outside package manifests: actions, images, charts, Terraform modules and submodules."""
