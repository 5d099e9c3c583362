"""Each ecosystem's own rules for names, versions and ranges."""
