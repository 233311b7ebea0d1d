from c2i_core.workbook.cli import main

main(prog_name="c2i")
