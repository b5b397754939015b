from pageline.cli.main import main

main(prog_name="pageline")
