from polyharness.cli.main import main

main()
