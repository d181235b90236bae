from biofs.cli import main

main()
