from c2i.cli.commands import main

main(prog_name="c2i")
