from jevgc.cli import main

main(prog_name="jev-gc")
