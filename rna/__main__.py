from rna.cli.main import main

main()
