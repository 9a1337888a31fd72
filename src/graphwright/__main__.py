from graphwright.cli.main import main

main()
