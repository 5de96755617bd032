from edgesv.cli.main import main

main(prog_name="edgesv")
