from reeftwin.cli import main

main()
