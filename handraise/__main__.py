from handraise.cli.main import main

main()
