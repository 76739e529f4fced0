from stridefuzz.cli import main

main()
