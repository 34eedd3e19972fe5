from clawhold.cli.main import main

main()
