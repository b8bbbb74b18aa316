from rulenet.cli import main

main()
