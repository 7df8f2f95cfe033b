from dialoglue.cli import main

main()
